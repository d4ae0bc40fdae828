#include "automaton.hpp"

namespace structgen {

namespace {
// In a kernel, an item at this address has the byte as its progress. It sorts last.
constexpr Address kByteAddress = ~Address{0};
// Room for the states of a usual text, so that no step has to wait for them to be moved.
constexpr size_t kUsualStates = 1024;
}  // namespace

Automaton::Automaton(const Program& program)
    : program_(program), budget_(program.work_limit()), stacks_(program, budget_) {
    facts_.reserve(kUsualStates);
}

size_t Automaton::bytes() const {
    return stacks_.bytes() + states_.bytes() + facts_.size() * sizeof(Facts) + bytes_of(transitions_) +
           kernels_.bytes() + bytes_of(kernel_targets_);
}

State Automaton::start() {
    if (!start_) {
        stacks_.begin();
        stacks_.proceed(program_.start(), kBottom);
        start_ = intern(stacks_.finish());
    }
    return *start_;
}

State Automaton::finished() {
    std::vector<Item> items{{kReturnAddress, kBottom}};
    return intern(items);
}

State Automaton::import(const Automaton& other, State state) {
    std::vector<Item> copies(other.items(state).begin(), other.items(state).end());
    stacks_.import(other.stacks_, copies);
    return intern(copies);
}

ByteSet Automaton::bytes_for(const Item& item) const {
    const Instruction& instruction = program_.at(item.address);
    ByteSet bytes;
    if (instruction.op == Op::kLiteral) bytes.insert(program_.text(instruction)[item.progress]);
    if (instruction.op == Op::kClass || instruction.op == Op::kFree)
        bytes = program_.characters(instruction).bytes_after(Partial(item.progress));
    return bytes;
}

State Automaton::intern(std::vector<Item>& items) {
    budget_.charge(12 + 2 * items.size());
    const State state = states_.intern(items);
    if (state < facts_.size()) return state;
    Facts& facts = facts_.emplace_back();
    for (const Item& item : items) {
        const Instruction& instruction = program_.at(item.address);
        const bool is_class = instruction.op == Op::kClass || instruction.op == Op::kFree;
        if (instruction.op == Op::kLiteral)
            facts.alive.insert(program_.text(instruction)[item.progress]);
        else if (is_class)
            facts.alive |= bytes_for(item);
        facts.complete |= instruction.op == Op::kReturn;
        facts.expects_terminal |= instruction.op == Op::kToken;
        facts.expects_class |= is_class && !item.progress;
        facts.inside_class |= is_class && item.progress;
        facts.any_continuation &= is_class && Partial(item.progress).is_forgotten();
    }
    if (!facts.alive.empty()) facts.lowest = facts.alive.lowest();
    return state;
}

State Automaton::explore(State state, uint8_t byte) {
    budget_.charge(items(state).size() / 8);
    const State next = successor(state, byte);
    remember(state, byte, next);
    return next;
}

bool Automaton::takes(const Item& item, uint8_t byte) const {
    const Instruction& instruction = program_.at(item.address);
    if (instruction.op != Op::kLiteral) return bytes_for(item).contains(byte);
    return static_cast<uint8_t>(program_.text(instruction)[item.progress]) == byte;
}

State Automaton::successor(State state, uint8_t byte) {
    takers_.clear();
    bool ends_something = false, needs_byte = byte >= 0x80;
    for (const Item& item : items(state)) {
        if (!takes(item, byte)) continue;
        const Instruction& instruction = program_.at(item.address);
        takers_.push_back(item);
        ends_something |= instruction.op != Op::kLiteral || item.progress + 1 == instruction.size;
        needs_byte |= item.word && program_.word_child(item.word, byte);
    }
    if (!ends_something) return advance(takers_, byte);  // That is as quick as looking it up.

    const size_t count = takers_.size();
    if (needs_byte) takers_.push_back({kByteAddress, kBottom, byte});
    const uint32_t kernel = kernels_.intern(takers_);
    kernel_targets_.resize(kernels_.size(), kDead);
    if (kernel_targets_[kernel] == kDead) {
        budget_.charge(2 * count);
        kernel_targets_[kernel] = advance(std::span(takers_).first(count), byte);
    }
    return kernel_targets_[kernel];
}

State Automaton::advance(std::span<const Item> takers, uint8_t byte) {
    stacks_.begin();
    for (const Item& item : takers) {
        const Instruction& instruction = program_.at(item.address);
        if (instruction.op != Op::kLiteral)
            advance_in_class(item, byte);
        else if (item.progress + 1 < instruction.size)
            stacks_.keep({item.address, item.frame, item.progress + 1});
        else
            stacks_.proceed(instruction.next, item.frame);
    }
    return intern(stacks_.finish());
}

void Automaton::remember(State state, uint8_t byte, State next) {
    Facts& facts = facts_[state];
    if (!facts.row && facts.edges < Facts::kMostEdges && !facts.any_continuation) {
        facts.edge_bytes[facts.edges] = byte;
        facts.edge_targets[facts.edges++] = next;
        return;
    }
    const auto transition = [&](uint8_t each) -> State& {
        return transitions_[facts.row + (each - facts.lowest)];
    };
    if (!facts.row) {
        const size_t length = facts.alive.highest() - facts.lowest + 1;
        budget_.charge(length / 2);
        transitions_.resize(transitions_.size() + length, kDead);
        facts.row = static_cast<uint32_t>(transitions_.size() - length);
        for (size_t edge = 0; edge < facts.edges; ++edge)
            transition(facts.edge_bytes[edge]) = facts.edge_targets[edge];
    }
    ByteSet same = ByteSet::range(byte, byte);
    if (facts.any_continuation)
        same = kContinuations;
    else if (facts.expects_class && byte < 0x80)
        same |= alike(state, byte) & kAscii;
    same.for_each([&](uint8_t each) { transition(each) = next; });
}

void Automaton::advance_in_class(const Item& item, uint8_t byte) {
    const Instruction& instruction = program_.at(item.address);
    Partial partial = Partial(item.progress).then(byte);
    if (!partial.missing()) {
        if (instruction.op == Op::kClass) return stacks_.proceed(instruction.next, item.frame);
        const uint32_t word = item.word ? program_.word_child(item.word, partial.value()) : 0;
        if (word) return stacks_.proceed_in_word(item.address, item.frame, word);
        return stacks_.proceed(item.address, item.frame);
    }
    uint32_t word = 0;
    if (!partial.is_forgotten()) {
        const auto [low, high] = partial.candidates();
        for (uint32_t child = program_.word(item.word).first_child; child;
             child = program_.word(child).next_sibling)
            if (low <= program_.word(child).character && program_.word(child).character <= high)
                word = item.word;
        if (!word && partial.takes_any_continuation() && program_.characters(instruction).covers({low, high}))
            partial = partial.forgotten();
    }
    stacks_.keep({item.address, item.frame, partial.packed(), word});
}

State Automaton::step_terminals(State state, const std::function<bool(uint32_t)>& matches, State as_text) {
    stacks_.begin();
    for (const Item& item : items(as_text)) stacks_.keep(item);
    for (const Item& item : items(state)) {
        const Instruction& instruction = program_.at(item.address);
        if (instruction.op == Op::kToken && matches(instruction.operand))
            stacks_.proceed(instruction.next, item.frame);
    }
    return intern(stacks_.finish());
}

ByteSet Automaton::alike(State state, uint8_t character) const {
    if (is_inside_class(state)) return {};
    ByteSet same = kAscii | kLeads, singled_out;
    for (const Item& item : items(state)) {
        const Instruction& instruction = program_.at(item.address);
        if (instruction.op == Op::kLiteral) singled_out.insert(program_.text(instruction)[item.progress]);
        if (instruction.op != Op::kClass && instruction.op != Op::kFree) continue;
        const CharClass& characters = program_.characters(instruction);
        same = characters.first().contains(character) ? same & characters.whole() : same - characters.first();
        for (uint32_t child = program_.word(item.word).first_child; child;
             child = program_.word(child).next_sibling)
            singled_out.insert(encode(program_.word(child).character)[0]);
    }
    return singled_out.contains(character) ? ByteSet::range(character, character) : same - singled_out;
}

}  // namespace structgen
