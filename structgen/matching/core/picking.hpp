// The best tokens that a mask allows, and how likely the model finds them.
#pragma once

#include "cursor.hpp"

namespace structgen {

struct Ranking {
    static constexpr size_t kMostTokens = 16;

    struct Entry {
        Token token;
        float share;  // Of the probability of all allowed tokens.
    };

    // By falling logit, and among equals by rising id.
    std::span<const Entry> best() const { return {entries.data(), size}; }

    // The share of those that agree with `text`: they spell a start of it, or all of it and more.
    double share_of(std::string_view text, const Vocabulary& vocabulary) const;

    std::array<Entry, kMostTokens> entries;
    size_t size = 0;
    double mass = 0;  // The probability of all allowed tokens.
};

// Nothing if no allowed token has a finite logit, or if any logit is NaN or positive infinity.
// `mask` has a bit for each logit.
std::optional<Ranking> rank(std::span<const uint32_t> mask, std::span<const float> logits);

// What the softmax of finite logits subtracts from each.
double log_sum_of_exponentials(std::span<const float> logits);

struct GreedyStep {
    Ranking ranking;
    // Whether another may follow: the grammar neither ends nor forces text, and no string has begun or ended.
    bool goes_on;
};

// Ranks the tokens that `cursor` allows, and accepts the best. It takes the binding's lock, though not while
// it ranks. Nothing where `rank` gives nothing, or where the step exceeds the limit of work.
std::optional<GreedyStep> step_greedily(Cursor& cursor, std::span<const float> logits);

}  // namespace structgen
