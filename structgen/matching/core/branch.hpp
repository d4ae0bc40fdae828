// The logits that are known beyond some place in a text, as a trie of tokens.
#pragma once

#include "picking.hpp"

namespace structgen {

class Branch {
public:
    bool is_evaluated() const { return !logits_.empty(); }
    // They have to be finite. `owner` keeps them alive.
    void set_logits(std::span<const float> logits, std::shared_ptr<const void> owner);
    const void* owner() const { return owner_.get(); }

    // It is made if it is not there.
    const std::shared_ptr<Branch>& child(Token token);
    // Null unless that child has been evaluated.
    const Branch* evaluated_child(Token token) const;

    // Both throw unless there are logits for the tokens.
    double probability(int64_t token) const;
    // Of any token that starts with the bytes of `node`. All calls must be with one trie.
    double mass_below(const Trie& trie, uint32_t node) const;

private:
    std::span<const float> logits_;
    std::shared_ptr<const void> owner_;
    std::map<Token, std::shared_ptr<Branch>> children_;
    mutable std::optional<double> log_total_;
    mutable std::map<uint32_t, double> masses_;
};

}  // namespace structgen
