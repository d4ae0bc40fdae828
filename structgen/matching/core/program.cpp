#include "program.hpp"

#include <queue>

#include "errors.hpp"

namespace structgen {

namespace {
// A token terminal has no bytes of its own. Counting it as very long makes completions avoid it.
constexpr Distance kTokenDistance = Distance{1} << 40;
constexpr size_t kStepsPerInstruction = 8;
}  // namespace

uint32_t Program::word_child(uint32_t node, uint32_t character) const {
    uint32_t child = words_[node].first_child;
    while (child && words_[child].character != character) child = words_[child].next_sibling;
    return child;
}

Distance Program::distance_after_rounds(const Instruction& repeat, uint32_t rounds) const {
    const auto& [body, minimum, maximum] = counter(repeat);
    if (rounds >= minimum) return distance(repeat.next);
    const Distance once = distance(body), missing = minimum - rounds;
    return add(once > kFar / missing ? std::max(once, kFar) : once * missing, distance(repeat.next));
}

Distance Program::distance_in_word(const Instruction& free, uint32_t node) const {
    return std::min(add(words_[node].distance, distance(free.next)), distance(word_list(free).other));
}

Distance Program::evaluate(const Instruction& instruction, Budget& budget) const {
    const Distance rest = distance(instruction.next);
    switch (instruction.op) {
        case Op::kLiteral:
            return add(instruction.size, rest);
        case Op::kClass: {
            const auto example = characters(instruction).example();
            return example ? add(encode(*example).size(), rest) : kImpossible;
        }
        case Op::kToken:
            return add(kTokenDistance, rest);
        case Op::kCall:
            return add(distance(instruction.operand), rest);
        case Op::kRepeat:
            return distance_after_rounds(instruction, 0);
        case Op::kUnlisted:
            return distance_in_word(at(instruction.next), word_list(instruction).root);
        case Op::kMember: {
            if (rest == kImpossible) return rest;
            const MemberSet& set = member_set(instruction.operand);
            return add(subtract(plan(set, set.nothing_written(), 0, budget).length, distance(set.separator)),
                       rest);
        }
        default:
            return rest;
    }
}

// Knuth's generalisation of Dijkstra's algorithm: distances are settled in rising order, each from
// settled ones only. So following the nearest option of every choice always comes to an end.
void Program::measure() {
    struct Use {
        Address user;
        uint32_t previous;
    };
    std::vector<uint32_t> last_use(code_.size());
    std::vector<Use> uses(1);
    uses.reserve(2 * code_.size());
    for (Address user = 1; user < code_.size(); ++user) {
        const auto depend_on = [&](Address used) {
            uses.push_back({user, last_use[used]});
            last_use[used] = static_cast<uint32_t>(uses.size() - 1);
        };
        const Instruction& instruction = code_[user];
        if (instruction.op == Op::kChoice) {
            for (uint32_t option = 0; option < instruction.size; ++option)
                depend_on(instruction.operand + option);
            continue;
        }
        depend_on(instruction.next);
        if (instruction.op == Op::kCall) depend_on(instruction.operand);
        if (instruction.op == Op::kRepeat) depend_on(counter(instruction).body);
        if (instruction.op == Op::kUnlisted) depend_on(word_list(instruction).other);
        if (instruction.op == Op::kMember) {
            const MemberSet& set = member_set(instruction.operand);
            depend_on(set.separator);
            for (const Member& member : set.others) depend_on(member.body);
            for (const Key& key : set.keys)
                for (const Member& member : key.members) depend_on(member.body);
        }
    }

    using Candidate = std::pair<Distance, Address>;
    std::priority_queue<Candidate, std::vector<Candidate>, std::greater<>> candidates;
    std::vector<Address> level;  // Users that are no further than what they use need no queueing.
    Budget budget(work_limit_);
    distances_.assign(code_.size(), kImpossible);
    for (candidates.emplace(0, kReturnAddress); !candidates.empty();) {
        const auto [length, nearest] = candidates.top();
        candidates.pop();
        if (distances_[nearest] != kImpossible) continue;
        distances_[nearest] = length;
        for (level.push_back(nearest); !level.empty();) {
            const Address settled = level.back();
            level.pop_back();
            for (uint32_t use = last_use[settled]; use; use = uses[use].previous) {
                const Address user = uses[use].user;
                if (distances_[user] != kImpossible) continue;
                if (code_[user].op == Op::kChoice) code_[user].next = settled;
                budget.renew();
                const Distance estimate = evaluate(code_[user], budget);
                if (estimate == length) {
                    distances_[user] = length;
                    level.push_back(user);
                } else if (estimate != kImpossible) {
                    candidates.emplace(estimate, user);
                }
            }
        }
    }
    // Empty rounds can make up any minimum, so the matcher never has to take them.
    for (Counter& counter : counters_)
        if (distance(counter.body) == 0) counter.minimum = 0;
    for (MemberSet& set : member_sets_) {
        budget.renew();
        set.shortest = plan(set, set.nothing_written(), 0, budget).length;
    }
}

Builder::Builder(uint64_t work_limit) : program_(std::make_shared<Program>()) {
    program_->work_limit_ = work_limit;
    program_->code_.push_back({Op::kReturn});
    program_->words_.emplace_back();
}

void Builder::charge(size_t steps) {
    work_ += steps;
    // Addresses and offsets have 32 bits, whatever the limit.
    if (work_ > std::min<uint64_t>(program_->work_limit_, kUnbounded / 2))
        throw LimitError("the size of the grammar", program_->work_limit_);
}

Address Builder::reserve(size_t count) {
    charge(count * kStepsPerInstruction);
    const size_t first = program_->code_.size();
    program_->code_.resize(first + count);
    return static_cast<Address>(first);
}

uint32_t Builder::new_class(std::vector<Range> ranges) {
    charge(ranges.size() + 2 * kStepsPerInstruction);
    program_->classes_.emplace_back(std::move(ranges));
    return static_cast<uint32_t>(program_->classes_.size() - 1);
}

void Builder::literal(Slot slot, std::string_view text) {
    if (text.empty()) return jump(slot.address, slot.next);
    charge(text.size());
    const auto offset = static_cast<uint32_t>(program_->text_.size());
    program_->code_[slot.address] = {Op::kLiteral, slot.next, offset, static_cast<uint32_t>(text.size())};
    program_->text_ += text;
}

void Builder::character(Slot slot, uint32_t characters) {
    program_->code_[slot.address] = {Op::kClass, slot.next, characters};
}

void Builder::token(Slot slot, Terminal terminal) {
    charge(terminal.text.size() + terminal.ids.size());
    program_->code_[slot.address] = {Op::kToken, slot.next,
                                     static_cast<uint32_t>(program_->terminals_.size())};
    program_->terminals_.push_back(std::move(terminal));
}

void Builder::call(Slot slot, Address rule) {
    // A call in last place needs no frame, so right recursion runs in constant space.
    if (slot.next == kReturnAddress) return jump(slot.address, rule);
    program_->code_[slot.address] = {Op::kCall, slot.next, rule};
}

Slot Builder::split_last(Slot& slot) {
    const Slot last{reserve(1), slot.next};
    slot.next = last.address;
    return last;
}

Slot Builder::choice(Slot slot, size_t options) {
    const Address first = reserve(options);
    program_->code_[slot.address] = {Op::kChoice, slot.next, first, static_cast<uint32_t>(options)};
    return {first, slot.next};
}

Slot Builder::repeat(Slot slot, uint32_t minimum, uint32_t maximum) {
    if (maximum < minimum) return new_rule();
    if (minimum == 0 && (maximum == 1 || maximum == kUnbounded)) {
        const Address item = choice(slot, 2).address;
        jump(item + 1, slot.next);
        return {item, maximum == 1 ? slot.next : slot.address};
    }
    if (minimum == 1 && maximum == kUnbounded) {
        const Address again = choice(split_last(slot), 2).address;
        jump(again, slot.address);
        jump(again + 1, program_->code_[slot.next].next);
        return slot;
    }
    const Slot body = new_rule();
    program_->code_[slot.address] = {Op::kRepeat, slot.next,
                                     static_cast<uint32_t>(program_->counters_.size())};
    program_->counters_.push_back({body.address, minimum, maximum});
    return body;
}

Slot Builder::unlisted(Slot slot, std::span<const std::u32string> words, uint32_t plain) {
    const Address free = reserve(2), other = free + 1;
    const auto list = static_cast<uint32_t>(program_->word_lists_.size());
    program_->word_lists_.push_back({build_trie(words, program_->classes_[plain]), plain, other});
    program_->code_[slot.address] = {Op::kUnlisted, free, list};
    program_->code_[free] = {Op::kFree, slot.next, list};
    return {other, free};
}

void Builder::unordered(Slot slot, MemberSet set) {
    charge(kStepsPerInstruction * (set.keys.size() + 2));
    const auto index = static_cast<uint32_t>(program_->member_sets_.size());
    set.minimum = std::max<uint32_t>(set.minimum, 1);
    set.before_member = slot.address;
    set.after_member = reserve(1);
    program_->code_[set.before_member] = {Op::kMember, slot.next, index};
    program_->code_[set.after_member] = {Op::kSeparator, slot.next, index};
    program_->member_sets_.push_back(std::move(set));
}

uint32_t Builder::build_trie(std::span<const std::u32string> words, const CharClass& plain) {
    std::vector<WordNode>& nodes = program_->words_;
    const auto root = static_cast<uint32_t>(nodes.size());
    nodes.emplace_back();
    for (const std::u32string& word : words) {
        if (!std::ranges::all_of(word, [&](char32_t code) { return plain.covers({code, code}); })) continue;
        uint32_t node = root;
        for (const char32_t character : word) {
            uint32_t child = program_->word_child(node, character);
            if (!child) {
                charge(kStepsPerInstruction / 2);
                child = static_cast<uint32_t>(nodes.size());
                nodes.push_back({character, 0, nodes[node].first_child});
                nodes[node].first_child = child;
            }
            node = child;
        }
        nodes[node].listed = true;
    }
    // Children come after their parents, so going backwards measures them first.
    std::vector<uint32_t> taken;
    for (size_t index = nodes.size(); index-- > root;) {
        WordNode& node = nodes[index];
        if (!node.listed) continue;
        node.distance = kImpossible;
        const auto consider = [&](uint32_t character, Distance rest) {
            if (const Distance length = add(encode(character).size(), rest); length < node.distance)
                node.way_out = character, node.distance = length;
        };
        taken.clear();
        for (uint32_t child = node.first_child; child; child = nodes[child].next_sibling) {
            taken.push_back(nodes[child].character);
            consider(nodes[child].character, nodes[child].distance);
        }
        std::ranges::sort(taken);
        if (const auto fresh = plain.example(taken)) consider(*fresh, 0);
    }
    return root;
}

std::shared_ptr<Program> Builder::finish(Address start) {
    program_->start_ = start;
    program_->measure();
    return std::move(program_);
}

}  // namespace structgen
