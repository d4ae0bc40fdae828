#include "shortcuts.hpp"

namespace structgen {

namespace {
// A single character of a smaller class than this is quicker to walk than to slice.
constexpr int kWideClass = 100;
constexpr size_t kMostRuns = 3;
}  // namespace

uint32_t Shortcuts::entry(State state) {
    if (state >= index_.size()) index_.resize(2 * size_t{state} + 1);
    if (!index_[state]) {
        const std::span<const Group> found = groups(state, kAscii | kLeads);
        const size_t first = starts_.size();
        for (const Group& group : found.first(std::min(found.size(), kMostRuns))) starts_.push_back({group});
        entries_.push_back({first, starts_.size()});
        index_[state] = static_cast<uint32_t>(entries_.size() - 1);
    }
    return index_[state];
}

std::optional<Loop> Shortcuts::loop(State state) {
    if (!automaton_.expects_class(state)) return std::nullopt;
    Entry& known = entries_[entry(state)];
    if (!known.is_loop_sought && known.first_start < known.end_start)
        known.loop = find_loop(state, starts_[known.first_start].group);
    known.is_loop_sought = true;
    return known.loop;
}

std::span<const Run> Shortcuts::runs(State state, const ByteSet& bytes) {
    if (bytes.empty() || !automaton_.expects_class(state)) return {};
    const Entry& known = entries_[entry(state)];
    runs_.clear();
    for (size_t index = known.first_start; index < known.end_start; ++index) {
        Start& start = starts_[index];
        if ((start.group.characters & bytes).empty()) continue;
        if (!start.is_sought) start.run = find_run(state, start.group);
        start.is_sought = true;
        if (start.run) runs_.push_back(*start.run);
    }
    return runs_;
}

std::optional<Loop> Shortcuts::find_loop(State state, const Group& group) {
    const State next = automaton_.step(state, group.example);
    if (next == state || rounds_left(state, next, group.characters) ||
        automaton_.step(next, group.example) != next)
        return std::nullopt;
    if (const CharClass* plain = free_class(state, group.example)) return Loop{next, group.example, plain};
    const ByteSet lost = automaton_.alive(next) - automaton_.alive(state);
    if (lost.empty() || 8 * vocabulary_.weight(lost) < vocabulary_.weight(automaton_.alive(next)))
        return Loop{next, group.example, nullptr};
    return std::nullopt;
}

std::span<const Group> Shortcuts::groups(State state, const ByteSet& within) {
    if (!automaton_.expects_class(state)) return {};
    ByteSet untried;
    for (const Item& item : automaton_.items(state))
        if (automaton_.program().at(item.address).op != Op::kLiteral) untried |= automaton_.bytes_for(item);
    groups_.clear();
    for (untried &= within & kAscii; !untried.empty();) {
        automaton_.budget().charge(automaton_.items(state).size() / 8);
        const Group group{automaton_.alike(state, untried.lowest()) & within, untried.lowest()};
        untried -= group.characters;
        if (group.characters.lowest() != group.characters.highest()) groups_.push_back(group);
    }
    std::ranges::sort(groups_, std::greater(),
                      [&](const Group& group) { return vocabulary_.weight(group.characters); });
    return groups_;
}

std::optional<Group> Shortcuts::heaviest_group(State state, const ByteSet& within) {
    const std::span<const Group> found = groups(state, within);
    return found.empty() ? std::nullopt : std::optional(found[0]);
}

const CharClass* Shortcuts::free_class(State state, uint8_t example) const {
    const Program& program = automaton_.program();
    for (const Item& item : automaton_.items(state)) {
        const Instruction& instruction = program.at(item.address);
        if (instruction.op == Op::kFree && program.characters(instruction).whole().contains(example))
            return &program.characters(instruction);
    }
    return nullptr;
}

// Fails if anything but a class that a counter repeats takes the characters.
bool Shortcuts::find_rounds(State state, const ByteSet& characters, std::vector<Round>& rounds) const {
    const Program& program = automaton_.program();
    rounds.clear();
    for (const Item& item : automaton_.items(state)) {
        if ((automaton_.bytes_for(item) & characters).empty()) continue;
        if (program.at(item.address).op != Op::kClass || item.frame == kBottom) return false;
        for (const Link& link : automaton_.stacks().links(item.frame)) {
            if (!link.rounds || program.at(link.address).op != Op::kRepeat) return false;
            rounds.emplace_back(item.address, link);
        }
    }
    return !rounds.empty();
}

// Where the step from `state` to `next` was one round of some counters, and nothing but those counters
// takes the characters, all later rounds go the same way. This spares making a state for each of them.
std::optional<uint32_t> Shortcuts::rounds_left(State state, State next, const ByteSet& characters) {
    if (!find_rounds(state, characters, before_) || !find_rounds(next, characters, after_))
        return std::nullopt;
    const Program& program = automaton_.program();
    std::optional<uint32_t> left;
    for (auto& [address, link] : before_) {
        const Counter& counter = program.counter(program.at(link.address));
        const uint32_t own = counter.maximum == kUnbounded ? kUnbounded : counter.maximum - link.rounds + 1;
        if (link.rounds < counter.minimum || own != left.value_or(own)) return std::nullopt;
        left = own;
        ++link.rounds;
    }
    return before_ == after_ ? left : std::nullopt;
}

// Narrowing the group on the way keeps what was found so far true, since a part of it does the same.
std::optional<Run> Shortcuts::find_run(State start, const Group& first) {
    State state = automaton_.step(start, first.example);
    std::optional<Group> rest = heaviest_group(state, first.characters);
    if (rest)
        rest->characters = automaton_.alike(state, rest->example);
    else
        rest = heaviest_group(state, kAscii | kLeads);
    Run run{first, rest.value_or(Group{}), 1, automaton_.alive(state)};
    ByteSet& characters = run.rest.characters;
    // No token has more characters of the run than this. One more state tells which bytes may leave it.
    const uint32_t deepest = std::min(vocabulary_.longest_run(first.characters | characters),
                                      1 + vocabulary_.longest_run(characters));
    const uint32_t furthest = std::min(deepest + 1, vocabulary_.longest());
    for (; run.length < furthest; ++run.length) {
        const ByteSet alive = automaton_.alive(state);
        run.alive |= alive;
        if ((alive & characters).empty()) break;
        if (!(characters - automaton_.alike(state, run.rest.example)).empty()) {
            const std::optional<Group> part = heaviest_group(state, characters);
            const ByteSet dead = characters - alive;
            if (!part || vocabulary_.weight(part->characters) < vocabulary_.weight(dead)) {
                if ((dead & kAscii).empty()) return std::nullopt;
                run.rest = {dead, dead.lowest()};
                break;
            }
            run.rest = *part;
        }
        const State next = automaton_.step(state, run.rest.example);
        if (const auto left = next == state ? kUnbounded : rounds_left(state, next, characters)) {
            run.alive |= automaton_.alive(next);
            run.length += std::min(*left, vocabulary_.longest());
            break;
        }
        state = next;
    }
    if (run.length < 2 && first.characters.size() < kWideClass) return std::nullopt;
    return run;
}

}  // namespace structgen
