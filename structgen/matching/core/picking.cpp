#include "picking.hpp"

#include <cmath>
#include <limits>

#include "vectorised.hpp"

namespace structgen {

namespace {

// A block is the logits of one word of a mask. Loops over one have no branches, so that they are vectorised.
constexpr size_t kBlockSize = 32;
using Block = std::array<float, kBlockSize>;

constexpr float kAbsent = -std::numeric_limits<float>::infinity();
constexpr float kLeastExponent = -80;  // Below it, floats would soon be denormal, which is slow.

constexpr auto kBits = [] {
    std::array<uint32_t, kBlockSize> bits{};
    for (size_t index = 0; index < kBlockSize; ++index) bits[index] = uint32_t{1} << index;
    return bits;
}();

// Calls `visit` with the number and the logits of each block. The last one is padded.
template <class Visit>
void for_each_block(std::span<const float> logits, Visit visit) {
    const size_t whole = logits.size() / kBlockSize;
    for (size_t number = 0; number < whole; ++number) visit(number, &logits[number * kBlockSize]);
    if (logits.size() % kBlockSize == 0) return;
    Block last;
    last.fill(kAbsent);
    std::ranges::copy(logits.subspan(whole * kBlockSize), last.begin());
    visit(whole, last.data());
}

float kept_if(bool condition, float value) {
    return std::bit_cast<float>(std::bit_cast<uint32_t>(value) & (condition ? ~uint32_t{0} : 0));
}

// e to the power of x <= 0, to six digits: a whole power of 2, times a series for the remainder.
float exp_of_negative(float x) {
    constexpr float kRounder = 0x1.8p23f;  // Adding it leaves the nearest integer in the low bits.
    const float power = x * 1.44269504f, rounded = power + kRounder;
    const float r = (power - (rounded - kRounder)) * 0.69314718f;
    const float series = 1 + r * (1 + r * (0.5f + r * (1.0f / 6 + r * (1.0f / 24 + r * (1.0f / 120)))));
    return kept_if(!(x < kLeastExponent),
                   series * std::bit_cast<float>((std::bit_cast<uint32_t>(rounded) + 127) << 23));
}

STRUCTGEN_VECTORISED float highest_of(std::span<const float> logits) {
    Block highest;
    highest.fill(kAbsent);
    for_each_block(logits, [&](size_t, const float* block) {
        for (size_t lane = 0; lane < kBlockSize; ++lane)
            highest[lane] = block[lane] > highest[lane] ? block[lane] : highest[lane];
    });
    return std::ranges::max(highest);
}

struct Sums {
    double allowed = 0, all = 0;
};

// Of e to the power of (logit - `base`). The sum of all is right only if no logit is above `base`.
STRUCTGEN_VECTORISED Sums exponential_sums(std::span<const uint32_t> mask, std::span<const float> logits,
                                           float base) {
    Block allowed{}, all{};
    for_each_block(logits, [&](size_t number, const float* block) {
        const uint32_t word = mask.empty() ? 0 : mask[number];
        for (size_t lane = 0; lane < kBlockSize; ++lane) {
            const float weight = exp_of_negative(block[lane] - base);
            all[lane] += weight;
            allowed[lane] += kept_if(word & kBits[lane], weight);
        }
    });
    Sums sums;
    for (size_t lane = 0; lane < kBlockSize; ++lane) sums.allowed += allowed[lane], sums.all += all[lane];
    return sums;
}

// With their logits in the place of their shares.
STRUCTGEN_VECTORISED Ranking best_tokens(std::span<const uint32_t> mask, std::span<const float> logits) {
    Ranking ranking;
    auto& best = ranking.entries;
    float lowest = kAbsent;  // What a logit has to exceed to be among them.
    for_each_block(logits, [&](size_t number, const float* block) {
        if (!mask[number]) return;
        uint32_t higher = 0;
        for (size_t lane = 0; lane < kBlockSize; ++lane)
            higher |= kBits[lane] & -uint32_t{block[lane] > lowest};
        for (uint32_t bits = higher & mask[number]; bits; bits &= bits - 1) {
            const int lane = std::countr_zero(bits);
            if (block[lane] <= lowest) continue;
            ranking.size = std::min(ranking.size + 1, best.size());
            size_t place = ranking.size - 1;
            for (; place && best[place - 1].share < block[lane]; --place) best[place] = best[place - 1];
            best[place] = {static_cast<Token>(number * kBlockSize + lane), block[lane]};
            if (ranking.size == best.size()) lowest = best.back().share;
        }
    });
    return ranking;
}

}  // namespace

std::optional<Ranking> rank(std::span<const uint32_t> mask, std::span<const float> logits) {
    Ranking ranking = best_tokens(mask, logits);
    if (!ranking.size) return std::nullopt;
    float base = highest_of(logits);
    Sums sums = exponential_sums(mask, logits, base);
    if (!std::isfinite(sums.all)) return std::nullopt;
    const float best = ranking.entries[0].share;
    if (best - base > kLeastExponent / 2) {
        ranking.mass = sums.allowed / sums.all;
    } else {  // The allowed tokens are so unlikely that their sum has lost terms.
        const double scale = std::exp(double{best} - base) / sums.all;
        sums = exponential_sums(mask, logits, base = best);
        ranking.mass = sums.allowed * scale;
    }
    for (Ranking::Entry& entry : std::span(ranking.entries).first(ranking.size))
        entry.share = std::min(1.0f, static_cast<float>(exp_of_negative(entry.share - base) / sums.allowed));
    return ranking;
}

double log_sum_of_exponentials(std::span<const float> logits) {
    const float highest = highest_of(logits);
    return highest + std::log(exponential_sums({}, logits, highest).all);
}

double Ranking::share_of(std::string_view text, const Vocabulary& vocabulary) const {
    double sum = 0;
    for (const auto& [token, share] : best()) {
        const std::string_view piece = vocabulary.piece(vocabulary.checked(token));
        const bool agrees = text.starts_with(piece) || piece.starts_with(text);
        if (agrees && !piece.empty() && !vocabulary.is_end(token)) sum += share;
    }
    return std::min(sum, 1.0);
}

std::optional<GreedyStep> step_greedily(Cursor& cursor, std::span<const float> logits) try {
    const Vocabulary& vocabulary = *cursor.binding().vocabulary;
    if (logits.size() != vocabulary.size()) throw OptionError("there must be one logit for each token");
    TokenSet mask(vocabulary.words());
    std::unique_lock lock(cursor.binding().mutex);
    cursor.fill_mask(mask);
    lock.unlock();
    const std::optional<Ranking> ranking = rank(mask, logits);
    if (!ranking) return std::nullopt;

    const Token token = ranking->best()[0].token;
    lock.lock();
    cursor.accept(token);
    const bool has_quote = vocabulary.piece(token).find('"') != std::string_view::npos;
    return GreedyStep{*ranking, !has_quote && !vocabulary.is_end(token) && cursor.has_choice()};
} catch (const LimitError&) {  // It must not end the other cursors' steps, and comes again on the next call.
    return std::nullopt;
}

}  // namespace structgen
