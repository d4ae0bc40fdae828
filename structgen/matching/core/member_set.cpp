#include "member_set.hpp"

#include <bit>

namespace structgen {

namespace {

// Decides on one key after another, and keeps the shortest way to each count and set of unmet conditions.
// Without counts and conditions there is one such way, so a plan takes linear time.
class Planner {
public:
    Planner(Conditions unmet, uint32_t needed, uint32_t room, Budget& budget)
        : needed_(needed), room_(room), budget_(budget), ways_{{unmet}} {}

    bool is_stuck() const { return first_ == ways_.size(); }

    // `later` has the conditions that later keys can still meet.
    template <class Length>
    void decide(const Key& key, Conditions later, Length length_of) {
        const size_t end = ways_.size();
        budget_.charge(4 * (end - first_) * (key.members.size() + 1));
        const auto add_way = [&](const Way& way) {
            if (way.length != kImpossible && !(way.unmet & ~later)) ways_.push_back(way);
        };
        for (size_t index = first_; index < end; ++index) {
            const Way way = ways_[index];
            if (!key.required) add_way({way.unmet & ~key.absence_meets, way.count, way.length, index});
            if (way.count == room_) continue;
            const uint32_t count = room_ == kUnbounded ? std::min(way.count + 1, needed_) : way.count + 1;
            for (const auto& [body, meets] : key.members)
                add_way({way.unmet & ~meets, count, add(way.length, length_of(body)), index, body});
        }
        first_ = end;
        const auto newest = ways_.begin() + static_cast<ptrdiff_t>(first_);
        std::sort(newest, ways_.end());
        const auto are_alike = [](const Way& a, const Way& b) {
            return a.unmet == b.unmet && a.count == b.count;
        };
        ways_.erase(std::unique(newest, ways_.end(), are_alike), ways_.end());
    }

    Plan best() const {
        Plan plan;
        size_t last = 0;
        for (size_t index = first_; index < ways_.size(); ++index) {
            const Way& way = ways_[index];
            if (!way.unmet && way.count >= needed_ && way.length < plan.length)
                plan.length = way.length, last = index;
        }
        for (; last; last = ways_[last].previous)
            if (ways_[last].body) plan.bodies.push_back(ways_[last].body);
        std::ranges::reverse(plan.bodies);
        return plan;
    }

private:
    struct Way {
        Conditions unmet;
        uint32_t count = 0;
        Distance length = 0;
        size_t previous = 0;
        Address body = 0;  // None, where the key is left out.

        auto operator<=>(const Way&) const = default;
    };

    const uint32_t needed_, room_;
    Budget& budget_;
    std::vector<Way> ways_;
    size_t first_ = 0;  // Where the ways through all the keys so far start.
};

}  // namespace

Conditions conditions_of(const Key& key) {
    Conditions all = key.absence_meets;
    for (const Member& member : key.members) all |= member.meets;
    return all;
}

Plan MemberSet::cheapest(const Written& written, uint32_t fewest, std::span<const Distance> distances,
                         Budget& budget) const {
    const uint32_t needed = std::max(fewest, minimum - std::min(minimum, written.count));
    // Each of the others in a plan makes up the count or meets a condition.
    const Key other{others};
    const uint64_t most_others = others.empty() ? 0 : uint64_t{needed} + std::popcount(written.unmet);
    budget.charge(keys.size() / 4 + most_others);

    std::vector<const Key*> open;
    for (size_t index = 0; index < keys.size(); ++index) {
        const Key& key = keys[index];
        if (!written.keys[index] && (needed || key.required || conditions_of(key) & written.unmet))
            open.push_back(&key);
    }
    open.insert(open.end(), most_others, &other);
    std::vector<Conditions> later(open.size() + 1);
    for (size_t index = open.size(); written.unmet && index--;)
        later[index] = later[index + 1] | conditions_of(*open[index]);

    const uint32_t room = maximum == kUnbounded ? kUnbounded : maximum - written.count;
    Planner planner(written.unmet, needed, room < open.size() ? room : kUnbounded, budget);
    const auto length_of = [&](Address body) { return add(distances[separator], distances[body]); };
    for (size_t index = 0; index < open.size() && !planner.is_stuck(); ++index)
        planner.decide(*open[index], later[index + 1], length_of);
    return planner.best();
}

}  // namespace structgen
