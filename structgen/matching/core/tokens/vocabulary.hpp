// A model's tokens as bytes. It never changes, apart from its cache of slices, which has its own lock.
#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "trie.hpp"

namespace structgen {

class Slice;

// The tokens below a node of the trie that go on with a character of `first`, and then with those of `rest`.
// Each class is a set of first bytes, which stand for all the characters that they start.
struct SliceKey {
    uint32_t node;
    ByteSet first, rest;

    bool operator==(const SliceKey&) const = default;
};

class Vocabulary {
public:
    Vocabulary(const std::vector<std::string_view>& pieces, const std::vector<int64_t>& end_tokens,
               const std::vector<int64_t>& control_tokens);

    size_t size() const { return offsets_.size() - 1; }
    size_t words() const { return (size() + 31) / 32; }

    // Throws unless `id` is a token of this vocabulary.
    Token checked(int64_t id) const;

    std::string_view piece(Token token) const {
        return std::string_view(bytes_).substr(offsets_[token], offsets_[token + 1] - offsets_[token]);
    }

    const std::vector<Token>& end_tokens() const { return end_tokens_; }
    bool is_end(Token token) const { return std::ranges::binary_search(end_tokens_, token); }
    bool is_control(Token token) const { return contains(control_, token); }

    // Text tokens are those that can be part of valid UTF-8. Whole ones split no character.
    bool is_text(Token token) const { return contains(text_, token); }
    const TokenSet& whole_text() const { return whole_text_; }
    const Trie& trie() const { return trie_; }

    // The bytes that the tokens below a node of the trie go on with.
    const ByteSet& bytes_below(uint32_t node) const { return bytes_below_[node]; }

    // Lengths are in characters, counting a begun one.
    uint32_t length(Token token) const { return lengths_[token]; }
    uint32_t longest() const { return by_length_.rbegin()->first; }
    // A bound on how many of `characters` a token has in a row. Most vocabularies split numbers finely.
    uint32_t longest_run(const ByteSet& characters) const {
        return (characters - kDigits).empty() ? most_digits_ : longest();
    }
    const TokenSet& no_longer_than(uint32_t characters) const {
        return std::prev(by_length_.upper_bound(characters))->second;
    }

    // How many tokens start with one of `bytes`.
    size_t weight(const ByteSet& bytes) const;

    std::optional<std::vector<Token>> spell(std::string_view text) const;
    std::span<const Token> starting_with(std::string_view prefix) const;

    std::shared_ptr<Slice> slice(const SliceKey& key) const;
    // Slices say what they allocate. Once that is too much, all of them are dropped.
    void note_slice_bytes(size_t bytes) const { slice_bytes_ += bytes; }

private:
    void slice_json_strings() const;

    std::string bytes_;
    std::vector<uint32_t> offsets_{0};
    std::vector<Token> end_tokens_;
    TokenSet control_, text_, whole_text_;
    Trie trie_;
    std::vector<ByteSet> bytes_below_;
    std::vector<uint32_t> lengths_;
    std::map<uint32_t, TokenSet> by_length_;
    std::array<uint32_t, 256> weights_{};
    uint32_t most_digits_ = 0;

    struct SliceHash {
        size_t operator()(const SliceKey& key) const { return key.rest.hash(key.first.hash(key.node)); }
    };
    mutable std::mutex slices_mutex_;
    mutable std::unordered_map<SliceKey, std::shared_ptr<Slice>, SliceHash> slices_;
    mutable std::atomic<size_t> slice_bytes_ = 0;
};

}  // namespace structgen
