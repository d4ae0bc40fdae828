// The text tokens that each state of an automaton allows, worked out on first use and remembered.
//
// Walking the whole trie of tokens is always right, but a state inside a string allows nearly all of
// it. So at each node with many tokens below it, the walk looks for a shortcut:
//  - along a run, it takes the slice of those tokens and walks only where they leave it;
//  - towards a loop, it takes what the loop allows and walks only where the two states differ.
// A mask is therefore kept as the exclusive or of some shared parts and a list of its own.
#pragma once

#include "shortcuts.hpp"
#include "tokens/slice.hpp"

namespace structgen {

class Masks {
public:
    Masks(Automaton& automaton, const Vocabulary& vocabulary);

    bool is_known(State state) const { return state < index_.size() && index_[state]; }

    // `out` has room for the vocabulary's words.
    void fill(State state, uint32_t* out);

    // Makes the first states for a mask that is sure to be asked for, unless the last mask has made many.
    // Slow masks seldom come in a row, so this evens out the time of a step.
    void anticipate(State state);

    size_t bytes() const;

private:
    struct Mask {
        State like = kDead;  // A state whose mask is among the parts.
        size_t first_part = 0, end_part = 0, first_flip = 0, end_flip = 0;
    };

    // Flips the tokens below `node` that `state`, which has read the node's bytes, allows.
    struct Visit {
        const Trie* trie;
        uint32_t node;
        State state;
    };

    // Flips the tokens below `node` that only one of the two states allows.
    struct Pair {
        uint32_t node;
        State one, other;
    };

    // What a loop allows is worked out without looking for a further loop, which bounds the recursion.
    void compute(State state, bool may_borrow);
    void keep(State state, Mask mask);
    void write(const Mask& mask, uint32_t* out) const;

    void reach(const Trie& trie, uint32_t node, State state);
    void visit(const Visit& visit, bool may_borrow);
    void visit_children(const Visit& visit, const ByteSet& alive);
    void take_run(uint32_t node, State state, const Run& run);
    void take_difference(const Trie& trie, uint32_t node, State state, const Loop& loop);
    Slice& slice(const SliceKey& key);

    Automaton& automaton_;
    const Vocabulary& vocabulary_;
    const size_t many_tokens_;
    Shortcuts shortcuts_;
    std::vector<uint32_t> index_;
    std::vector<Mask> masks_{1};
    std::vector<Tokens> parts_;
    std::vector<Token> flips_;
    size_t own_set_bytes_ = 0;
    size_t last_states_ = 0;  // How many states the last mask has made.

    std::vector<Visit> visits_;
    std::vector<Pair> pairs_;
    std::vector<State> chain_;
    std::vector<std::shared_ptr<Slice>> slices_;  // Those whose tries are still to be visited.
};

}  // namespace structgen
