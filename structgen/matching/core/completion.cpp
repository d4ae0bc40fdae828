#include "completion.hpp"

namespace structgen {

namespace {

// `item` must not be inside a character of a class.
Distance distance(const Automaton& automaton, const Item& item) {
    const Program& program = automaton.program();
    const Instruction& instruction = program.at(item.address);
    Distance own = instruction.op == Op::kFree ? program.distance_in_word(instruction, item.word)
                                               : program.distance(item.address);
    if (own < kFar) own -= item.progress;
    return add(own, automaton.stacks().distance(item.frame));
}

// The bytes that finish the current character, if any, and the parse to go on with after them.
struct Route {
    Distance length = kImpossible;
    std::string bytes;
    Item item{};
};

Route best_route(Automaton& automaton, State state) {
    Route best;
    if (!automaton.is_inside_class(state)) {
        for (const Item& item : automaton.items(state))
            if (const Distance length = distance(automaton, item); length < best.length)
                best.length = length, best.item = item;
        return best;
    }
    State previous = kDead;
    automaton.alive(state).for_each([&](uint8_t byte) {
        const State next = automaton.step(state, byte);
        if (next == std::exchange(previous, next)) return;
        const Route route = best_route(automaton, next);
        if (add(route.length, 1) < best.length)
            best = {add(route.length, 1), static_cast<char>(byte) + route.bytes, route.item};
    });
    return best;
}

// Writes the shortest way to the end of a rule. Each method fails at a token terminal.
class Writer {
public:
    Writer(Automaton& automaton, std::string& text)
        : program_(automaton.program()),
          tallies_(automaton.stacks().tallies()),
          budget_(automaton.budget()),
          text_(text) {}

    bool from_item(const Item& item) {
        const Instruction& instruction = program_.at(item.address);
        if (instruction.op == Op::kFree) return from_link({leave_word(instruction, item.word)});
        if (instruction.op != Op::kLiteral) return from_link({item.address});
        text_ += program_.text(instruction).substr(item.progress);
        return from_link({instruction.next});
    }

    bool from_link(const Link& link) {
        const Instruction& instruction = program_.at(link.address);
        if (!link.rounds)
            schedule(link.address);
        else if (instruction.op == Op::kRepeat)
            schedule_rounds(instruction, link.rounds);
        else
            schedule_members(instruction, tallies_.written(link.rounds));
        while (!tasks_.empty()) {
            const Address address = tasks_.back().address;
            if (!--tasks_.back().times) tasks_.pop_back();
            if (!write(program_.at(address))) return false;
        }
        return true;
    }

private:
    struct Task {
        Address address;
        uint32_t times;
    };

    void schedule(Address address, uint32_t times = 1) {
        if (program_.distance(address)) tasks_.push_back({address, times});
    }

    void schedule_rounds(const Instruction& repeat, uint32_t done) {
        const Counter& counter = program_.counter(repeat);
        schedule(repeat.next);
        if (done < counter.minimum) schedule(counter.body, counter.minimum - done);
    }

    void schedule_members(const Instruction& instruction, const Written& written) {
        const MemberSet& set = program_.member_set(instruction.operand);
        const bool starts_with_member = instruction.op == Op::kMember;
        const std::vector<Address> bodies = program_.plan(set, written, starts_with_member, budget_).bodies;
        schedule(instruction.next);
        for (size_t index = bodies.size(); index--;) {
            schedule(bodies[index]);
            if (index || !starts_with_member) schedule(set.separator);
        }
    }

    bool write(const Instruction& instruction) {
        budget_.charge(instruction.op == Op::kLiteral ? instruction.size : 1);
        switch (instruction.op) {
            case Op::kToken:
                return false;
            case Op::kRepeat:
                schedule_rounds(instruction, 0);
                return true;
            case Op::kMember:
                schedule_members(instruction, program_.member_set(instruction.operand).nothing_written());
                return true;
            case Op::kUnlisted:
                schedule(leave_word(program_.at(instruction.next), program_.word_list(instruction).root));
                return true;
            case Op::kLiteral:
                text_ += program_.text(instruction);
                break;
            case Op::kClass:
                text_ += encode(*program_.characters(instruction).example());
                break;
            default:
                break;
        }
        schedule(instruction.next);
        if (instruction.op == Op::kCall) schedule(instruction.operand);
        return true;
    }

    // Writes plain characters until the text is unlisted, unless `other` is shorter. Returns where to go on.
    Address leave_word(const Instruction& free, uint32_t word) {
        const Address other = program_.word_list(free).other;
        if (program_.distance(other) < add(program_.word(word).distance, program_.distance(free.next)))
            return other;
        for (; program_.word(word).listed; word = program_.word_child(word, program_.word(word).way_out))
            text_ += encode(program_.word(word).way_out);
        return free.next;
    }

    const Program& program_;
    const Tallies& tallies_;
    Budget& budget_;
    std::string& text_;
    std::vector<Task> tasks_;
};

}  // namespace

Distance distance_to_end(Automaton& automaton, State state) {
    return best_route(automaton, state).length;
}

std::optional<std::string> shortest_completion(Automaton& automaton, State state) {
    Route route = best_route(automaton, state);
    Writer writer(automaton, route.bytes);
    if (route.length == kImpossible || !writer.from_item(route.item)) return std::nullopt;
    const Stacks& stacks = automaton.stacks();
    for (Frame frame = route.item.frame; stacks.distance(frame);) {
        const Link& link = stacks.nearest(frame);
        if (!writer.from_link(link)) return std::nullopt;
        frame = link.frame;
    }
    return std::move(route.bytes);
}

}  // namespace structgen
