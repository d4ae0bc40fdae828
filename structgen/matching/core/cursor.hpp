// A place in one sequence of tokens, and what all the cursors of a program and a vocabulary share.
#pragma once

#include "masks.hpp"
#include "tokens/terminals.hpp"

namespace structgen {

// All that has been worked out so far. When it is full, each cursor moves its state to a fresh one.
struct Cache {
    Cache(const Program& program, const Vocabulary& vocabulary, size_t capacity)
        : automaton(program), masks(automaton, vocabulary), capacity(capacity) {}

    size_t bytes() const { return automaton.bytes() + masks.bytes(); }

    Automaton automaton;
    Masks masks;
    size_t capacity;
};

// A program for a vocabulary. Whoever uses one of its cursors holds `mutex`.
struct Binding {
    Binding(std::shared_ptr<const Program> program, std::shared_ptr<const Vocabulary> vocabulary,
            size_t cache_bytes);
    void renew_cache();

    const std::shared_ptr<const Program> program;
    const std::shared_ptr<const Vocabulary> vocabulary;
    const Terminals terminals;
    const size_t cache_bytes;
    std::shared_ptr<Cache> cache;
    std::mutex mutex;
};

// A method that fails or throws leaves the cursor where it was.
class Cursor {
public:
    static constexpr size_t kMostForcedBytes = 1 << 16;

    explicit Cursor(std::shared_ptr<Binding> binding);

    Binding& binding() const { return *binding_; }

    bool is_mask_known() const { return place_.cache->masks.is_known(place_.state); }
    void fill_mask(std::span<uint32_t> out);

    bool accept(int64_t token);
    bool accept_bytes(std::string_view bytes);
    // How many of the first `bytes` could be accepted.
    size_t fitting(std::string_view bytes);

    void reset();
    void rollback(int64_t steps);

    bool is_complete() const { return place_.cache->automaton.is_complete(place_.state); }
    bool has_choice() const { return place_.cache->automaton.alive(place_.state).size() > 1; }
    std::string allowed_bytes() const;
    std::string forced_bytes();
    std::optional<std::string> shortest_completion();
    Distance distance_to_end();

private:
    struct Place {
        std::shared_ptr<Cache> cache;
        State state;
    };

    // One accepted token or run of bytes, and the state before it.
    struct Step {
        State before;
        Token token;
        size_t text_start;
    };
    static constexpr Token kBytes = ~Token{0};

    // Makes room in the cache. Each method that may add to it starts with this.
    Automaton& prepare();
    void move_if_full(Place& place) const;
    void move_to(Place place);
    size_t read(Place& place, std::string_view bytes) const;

    const std::shared_ptr<Binding> binding_;
    Place place_;
    std::vector<Step> history_;
    std::string text_;
    // The states of earlier steps belong to a cache that is gone, so going back to them means replaying.
    size_t first_cached_step_ = 0;
    // Where a mask was last filled. Whoever accepts a token there will want the next mask too.
    std::optional<size_t> masked_step_;
};

}  // namespace structgen
