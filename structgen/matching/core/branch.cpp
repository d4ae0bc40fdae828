#include "branch.hpp"

#include <cmath>

namespace structgen {

void Branch::set_logits(std::span<const float> logits, std::shared_ptr<const void> owner) {
    logits_ = logits;
    owner_ = std::move(owner);
    log_total_.reset();
    masses_.clear();
}

const std::shared_ptr<Branch>& Branch::child(Token token) {
    std::shared_ptr<Branch>& child = children_[token];
    if (!child) child = std::make_shared<Branch>();
    return child;
}

const Branch* Branch::evaluated_child(Token token) const {
    const auto found = children_.find(token);
    return found != children_.end() && found->second->is_evaluated() ? found->second.get() : nullptr;
}

double Branch::probability(int64_t token) const {
    if (token < 0 || static_cast<uint64_t>(token) >= logits_.size())
        throw OptionError("there is no logit for token " + std::to_string(token));
    if (!log_total_) log_total_ = log_sum_of_exponentials(logits_);
    return std::exp(logits_[token] - *log_total_);
}

double Branch::mass_below(const Trie& trie, uint32_t node) const {
    if (const auto known = masses_.find(node); known != masses_.end()) return known->second;
    double mass = 0;
    for (const Token token : trie.below(trie.node(node))) mass += probability(token);
    return masses_[node] = mass;
}

}  // namespace structgen
