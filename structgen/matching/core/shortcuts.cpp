#include "shortcuts.hpp"

namespace structgen {

namespace {
// A single character of a smaller class than this is quicker to walk than to slice.
constexpr int kWideClass = 100;
constexpr int kMostRuns = 3;
}  // namespace

uint32_t Shortcuts::entry(State state) {
    if (state >= index_.size()) index_.resize(2 * size_t{state} + 1);
    if (!index_[state]) {
        entries_.push_back({heaviest_group(state, kAscii | kLeads)});
        index_[state] = static_cast<uint32_t>(entries_.size() - 1);
    }
    return index_[state];
}

std::optional<Loop> Shortcuts::loop(State state) {
    if (!automaton_.expects_class(state)) return std::nullopt;
    Entry& known = entries_[entry(state)];
    if (!known.has_sought_loop && known.group) known.loop = find_loop(state, *known.group);
    known.has_sought_loop = true;
    return known.loop;
}

std::span<const Run> Shortcuts::runs(State state) {
    if (!automaton_.expects_class(state)) return {};
    const uint32_t index = entry(state);
    if (!entries_[index].has_sought_runs) {
        const size_t first_run = runs_.size();
        ByteSet untried = kAscii | kLeads;
        std::optional<Group> group = entries_[index].group;
        for (int tried = 0; group && tried < kMostRuns; ++tried) {
            if (const std::optional<Run> run = find_run(state, *group)) runs_.push_back(*run);
            untried -= group->characters;
            group = heaviest_group(state, untried);
        }
        Entry& known = entries_[index];
        known.first_run = first_run, known.end_run = runs_.size(), known.has_sought_runs = true;
    }
    return {runs_.data() + entries_[index].first_run, runs_.data() + entries_[index].end_run};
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

std::optional<Group> Shortcuts::heaviest_group(State state, const ByteSet& within) const {
    if (!automaton_.expects_class(state)) return std::nullopt;
    ByteSet untried;
    for (const Item& item : automaton_.items(state)) {
        const ByteSet bytes = automaton_.bytes_for(item);
        if (automaton_.program().at(item.address).op != Op::kLiteral) untried |= bytes;
    }
    std::optional<Group> best;
    for (untried &= within & kAscii; !untried.empty();) {
        automaton_.budget().charge(automaton_.items(state).size() / 8);
        const Group group{automaton_.alike(state, untried.lowest()) & within, untried.lowest()};
        untried -= group.characters;
        if (group.characters.lowest() == group.characters.highest()) continue;
        if (!best || vocabulary_.weight(group.characters) > vocabulary_.weight(best->characters))
            best = group;
    }
    return best;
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
    else if (automaton_.expects_class(state))
        rest = entries_[entry(state)].group;
    Run run{first, rest.value_or(Group{}), 1, automaton_.alive(state)};
    ByteSet& characters = run.rest.characters;
    for (; run.length < vocabulary_.longest(); ++run.length) {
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
