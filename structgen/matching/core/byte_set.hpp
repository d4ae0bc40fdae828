// Sets of bytes and sets of tokens, both as bits.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <vector>

namespace structgen {

class ByteSet {
public:
    static constexpr ByteSet range(unsigned first, unsigned last) {
        ByteSet set;
        for (unsigned word = first / 64; word <= last / 64; ++word) {
            const unsigned low = std::max(first, word * 64) % 64, high = std::min(last, word * 64 + 63) % 64;
            set.words_[word] = (~uint64_t{0} << low) & (~uint64_t{0} >> (63 - high));
        }
        return set;
    }

    constexpr bool contains(uint8_t byte) const { return words_[byte / 64] >> (byte % 64) & 1; }
    constexpr void insert(uint8_t byte) { words_[byte / 64] |= uint64_t{1} << (byte % 64); }
    constexpr void erase(uint8_t byte) { words_[byte / 64] &= ~(uint64_t{1} << (byte % 64)); }
    constexpr bool empty() const { return !(words_[0] | words_[1] | words_[2] | words_[3]); }

    constexpr int size() const {
        int count = 0;
        for (uint64_t word : words_) count += std::popcount(word);
        return count;
    }

    // How many members are below `byte`.
    constexpr int rank(uint8_t byte) const { return (*this - range(byte, 0xFF)).size(); }

    constexpr uint64_t hash(uint64_t seed) const {
        for (uint64_t word : words_) seed = std::rotl((seed ^ word) * 0x9E3779B97F4A7C15, 32);
        return seed;
    }

    // The set must not be empty.
    constexpr uint8_t lowest() const {
        int word = 0;
        while (!words_[word]) ++word;
        return static_cast<uint8_t>(word * 64 + std::countr_zero(words_[word]));
    }

    constexpr uint8_t highest() const {
        int word = 3;
        while (!words_[word]) --word;
        return static_cast<uint8_t>(word * 64 + 63 - std::countl_zero(words_[word]));
    }

    template <class Visit>
    void for_each(Visit visit) const {
        for (int word = 0; word < 4; ++word)
            for (uint64_t bits = words_[word]; bits; bits &= bits - 1)
                visit(static_cast<uint8_t>(word * 64 + std::countr_zero(bits)));
    }

    constexpr ByteSet& operator|=(const ByteSet& other) {
        for (int word = 0; word < 4; ++word) words_[word] |= other.words_[word];
        return *this;
    }

    constexpr ByteSet& operator&=(const ByteSet& other) {
        for (int word = 0; word < 4; ++word) words_[word] &= other.words_[word];
        return *this;
    }

    constexpr ByteSet& operator-=(const ByteSet& other) {
        for (int word = 0; word < 4; ++word) words_[word] &= ~other.words_[word];
        return *this;
    }

    friend constexpr ByteSet operator|(ByteSet left, const ByteSet& right) { return left |= right; }
    friend constexpr ByteSet operator&(ByteSet left, const ByteSet& right) { return left &= right; }
    friend constexpr ByteSet operator-(ByteSet left, const ByteSet& right) { return left -= right; }
    friend constexpr auto operator<=>(const ByteSet&, const ByteSet&) = default;

private:
    std::array<uint64_t, 4> words_{};
};

inline constexpr ByteSet kAscii = ByteSet::range(0x00, 0x7F);
inline constexpr ByteSet kDigits = ByteSet::range('0', '9');
inline constexpr ByteSet kContinuations = ByteSet::range(0x80, 0xBF);
inline constexpr ByteSet kLeads = ByteSet::range(0xC2, 0xF4);

using Token = uint32_t;

// Token t is bit t % 32 of word t / 32, as in the masks that callers get.
using TokenSet = std::vector<uint32_t>;

inline bool contains(const TokenSet& set, Token token) {
    return set[token / 32] >> (token % 32) & 1;
}

inline void flip(uint32_t* words, Token token) {
    words[token / 32] ^= uint32_t{1} << (token % 32);
}

inline void insert(TokenSet& set, Token token) {
    set[token / 32] |= uint32_t{1} << (token % 32);
}

}  // namespace structgen
