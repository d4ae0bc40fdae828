// The tokens below a node of the vocabulary's trie, divided by classes of characters: those that stay
// inside them, and where the others leave them. This does not depend on any grammar, so it is worked out
// once and shared.
#pragma once

#include <list>

#include "vocabulary.hpp"

namespace structgen {

// Tokens that go on with `depth` characters of the classes and then one byte from outside them.
// The subtree at `node` holds the rest of their bytes.
struct Exit {
    uint32_t depth;
    uint32_t node;
    const Trie* trie;
};

// Many tokens are a set. Few are the first `count` of a list.
struct Tokens {
    std::shared_ptr<const TokenSet> set;
    std::shared_ptr<const std::vector<Token>> list{};
    size_t count = 0;

    void flip_in(uint32_t* words) const;
};

// The parts are made on first use. What a method returns lives as long as the slice.
class Slice {
public:
    // The key's node has to be at the end of a character.
    Slice(const Vocabulary& vocabulary, const SliceKey& key);

    // The tokens that go on with 1 to `length` characters, all of the classes.
    Tokens inside(uint32_t length);

    // The bytes by which some token leaves the classes after at least one character.
    const ByteSet& exit_bytes() const { return exit_bytes_; }

    // The exits by one of those bytes, by rising depth.
    std::span<const Exit> exits(uint8_t byte);

    // For a slice at the root: all the tokens that leave the classes, with all their bytes.
    const Trie& outside();

private:
    void keep_inside(const std::vector<std::span<const Token>>& groups);
    void merge_exits(std::vector<Exit>& exits);

    const Vocabulary& vocabulary_;
    const uint32_t prefix_length_;  // In characters, as all lengths are.
    std::mutex mutex_;
    std::map<uint32_t, std::shared_ptr<const TokenSet>> sets_;  // By their longest token.
    std::shared_ptr<const std::vector<Token>> list_;            // By rising length, in place of the sets.
    std::vector<uint32_t> list_lengths_;
    ByteSet exit_bytes_, merged_;
    std::vector<std::vector<Exit>> exits_;  // In the order of `exit_bytes_`.
    std::list<Trie> merged_tries_;
    std::optional<Trie> outside_;
};

}  // namespace structgen
