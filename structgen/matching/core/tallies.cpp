#include "tallies.hpp"

namespace structgen {

Tally Tallies::start(uint32_t index) {
    const MemberSet& set = program_.member_set(index);
    return intern({index, 0, 0, set.conditions}, set.shortest);
}

std::span<const Tallies::Move> Tallies::moves(Tally tally) {
    if (!entries_[tally].is_expanded) expand(tally);
    return {moves_.data() + entries_[tally].first_move, moves_.data() + entries_[tally].end_move};
}

void Tallies::expand(Tally tally) {
    const Content before = entries_[tally].content;
    const Distance remaining = after_member(tally);
    const MemberSet& set = program_.member_set(before.set);
    const size_t first_move = moves_.size();
    Distance nearest = kImpossible;

    Written next = written(before);
    const bool is_counting = set.maximum != kUnbounded || before.count < set.minimum;
    next.count += is_counting;

    // `known` is what remains after the member, where that needs no planning.
    const auto offer = [&](const Member& member, uint32_t keys, std::optional<Distance> known) {
        next.unmet = before.unmet & ~member.meets;
        const Distance rest = known ? *known : program_.plan(set, next, 0, budget_).length;
        const Distance length = add(program_.distance(member.body), rest);
        if (length == kImpossible) return;
        nearest = std::min(nearest, length);
        moves_.push_back({member.body, intern({before.set, keys, next.count, next.unmet}, rest)});
    };
    const auto what_remains = [&](const Key& key) -> std::optional<Distance> {
        if (conditions_of(key) & before.unmet) return std::nullopt;
        if (!key.required) return is_counting ? std::nullopt : std::optional(remaining);
        if (remaining >= kFar) return std::nullopt;
        Distance own = kImpossible;
        for (const Member& member : key.members) own = std::min(own, program_.distance(member.body));
        return remaining - own - program_.distance(set.separator);
    };

    if (before.count < set.maximum) {
        for (uint32_t index = 0; index < set.keys.size(); ++index) {
            if (next.keys[index]) continue;
            const uint32_t keys = intern(KeyList{index, before.keys});
            const std::optional<Distance> known = what_remains(set.keys[index]);
            next.keys[index] = true;
            for (const Member& member : set.keys[index].members) offer(member, keys, known);
            next.keys[index] = false;
        }
        for (const Member& member : set.others) offer(member, before.keys, what_remains({{member}}));
    }
    entries_[tally] = {before, remaining, nearest, first_move, moves_.size(), true};
}

Written Tallies::written(const Content& content) const {
    Written result{std::vector<bool>(program_.member_set(content.set).keys.size()), content.count,
                   content.unmet};
    for (uint32_t list = content.keys; list; list = lists_[list].earlier)
        result.keys[lists_[list].key] = true;
    return result;
}

uint32_t Tallies::intern(KeyList keys) {
    budget_.charge(8);
    const auto [number, is_new] = list_numbers_.insert(keys, static_cast<uint32_t>(lists_.size()));
    if (is_new) lists_.push_back(keys);
    return number;
}

Tally Tallies::intern(const Content& content, Distance after_member) {
    budget_.charge(24);
    const auto [number, is_new] = numbers_.insert(content, static_cast<Tally>(entries_.size()));
    if (is_new) entries_.push_back({content, after_member});
    return number;
}

Tally Tallies::import(const Tallies& other, Tally tally) {
    const Entry& entry = other.entries_[tally];
    std::vector<uint32_t> keys;
    for (uint32_t list = entry.content.keys; list; list = other.lists_[list].earlier)
        keys.push_back(other.lists_[list].key);
    Content content = entry.content;
    for (content.keys = 0; !keys.empty(); keys.pop_back())
        content.keys = intern(KeyList{keys.back(), content.keys});
    const Tally copy = intern(content, entry.after_member);
    if (entry.is_expanded) moves(copy);
    return copy;
}

size_t Tallies::bytes() const {
    return bytes_of(lists_) + bytes_of(entries_) + bytes_of(moves_) + list_numbers_.bytes() +
           numbers_.bytes();
}

}  // namespace structgen
