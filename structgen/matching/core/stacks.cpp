#include "stacks.hpp"

namespace structgen {

namespace {
// Stands in a Link's frame, to look up the open frame of a rule in the same table as what was seen.
constexpr Frame kOpenFrameOfRule = ~Frame{0};
}  // namespace

void Stacks::begin() {
    items_.clear();
    pending_.clear();
    seen_.clear();
    open_frames_.clear();
    open_links_.resize(1);
}

std::vector<Item>& Stacks::finish() {
    while (!pending_.empty()) {
        const Link link = pending_.back();
        pending_.pop_back();
        follow(link);
    }
    if (!open_frames_.empty())
        for (Item& item : items_) item.frame = close(item.frame);
    return items_;
}

void Stacks::follow(Link link) {
    const auto [address, frame, rounds] = link;
    budget_.charge(1);
    if (!rounds && program_.distance(address) == kImpossible) return;
    const Instruction& instruction = program_.at(address);
    switch (instruction.op) {
        case Op::kLiteral:
        case Op::kClass:
        case Op::kToken:
            budget_.charge(2);
            return keep({address, frame});
        case Op::kJump:
            return proceed(instruction.next, frame);
        case Op::kReturn:
            // A rule that ends in the step in which it began was empty. Its callers have gone on already.
            if (frame & kOpen) return;
            if (frame == kBottom) return keep({address, frame});
            break;
        default:
            break;
    }
    if (!seen_.insert(link).second) return;
    budget_.charge(8);
    switch (instruction.op) {
        case Op::kReturn:
            for (const Link& back : links(frame)) pending_.push_back(back);
            break;
        case Op::kChoice:
            for (uint32_t option = instruction.size; option--;) proceed(instruction.operand + option, frame);
            break;
        case Op::kCall:
            call(instruction.operand, {instruction.next, frame});
            if (program_.distance(instruction.operand) == 0) proceed(instruction.next, frame);
            break;
        case Op::kRepeat: {
            const auto [body, minimum, maximum] = program_.counter(instruction);
            // Without a maximum, rounds beyond the minimum are all alike.
            const bool counts = maximum != kUnbounded || rounds < minimum || rounds == 0;
            if (rounds < maximum) call(body, {address, frame, rounds + counts});
            if (rounds >= minimum) proceed(instruction.next, frame);
            break;
        }
        case Op::kMember:
            for (const auto& [body, tally] :
                 tallies_.moves(rounds ? rounds : tallies_.start(instruction.operand)))
                call(body, {program_.member_set(instruction.operand).after_member, frame, tally});
            break;
        case Op::kSeparator: {
            const MemberSet& set = program_.member_set(instruction.operand);
            if (!tallies_.moves(rounds).empty()) call(set.separator, {set.before_member, frame, rounds});
            if (tallies_.after_member(rounds) == 0) proceed(instruction.next, frame);
            break;
        }
        case Op::kUnlisted:
            proceed_in_word(instruction.next, frame, program_.word_list(instruction).root);
            break;
        default:
            proceed_in_word(address, frame, 0);
    }
}

void Stacks::proceed_in_word(Address free, Frame frame, uint32_t word) {
    const Instruction& instruction = program_.at(free);
    keep({free, frame, 0, word});
    proceed(program_.word_list(instruction).other, frame);
    if (!program_.word(word).listed) proceed(instruction.next, frame);
}

void Stacks::call(Address rule, Link back) {
    const auto [index, is_new] =
        seen_.insert({rule, kOpenFrameOfRule}, static_cast<uint32_t>(open_frames_.size()));
    if (is_new) {
        open_frames_.emplace_back();
        proceed(rule, index | kOpen);
    }
    open_links_.push_back({back, open_frames_[index].last_link});
    open_frames_[index].last_link = static_cast<uint32_t>(open_links_.size() - 1);
}

// An open frame can link to other open frames, which have to get their numbers first.
Frame Stacks::close(Frame frame) {
    if (!(frame & kOpen)) return frame;
    closing_.assign(1, frame & ~kOpen);
    while (!closing_.empty()) {
        OpenFrame& open = open_frames_[closing_.back()];
        if (open.closed != kBottom) {
            closing_.pop_back();
            continue;
        }
        open.closing = true;
        const size_t height = closing_.size();
        gathered_.clear();
        for (uint32_t index = open.last_link; index; index = open_links_[index].previous) {
            Link link = open_links_[index].link;
            if (link.frame & kOpen) {
                const OpenFrame& caller = open_frames_[link.frame & ~kOpen];
                if (caller.closed == kBottom && caller.closing)
                    throw GrammarError("the grammar is left-recursive; use a repetition instead");
                if (caller.closed == kBottom) closing_.push_back(link.frame & ~kOpen);
                link.frame = caller.closed;
            }
            gathered_.push_back(link);
        }
        if (closing_.size() == height) open.closed = intern(gathered_);
    }
    return open_frames_[frame & ~kOpen].closed;
}

Frame Stacks::intern(std::vector<Link>& links) {
    budget_.charge(4 + 2 * links.size());
    const Frame frame = frames_.intern(links);
    if (frame == distances_.size()) distances_.push_back(distance(nearest(frame)));
    return frame;
}

Distance Stacks::distance(const Link& link) const {
    return add(distance_in_rule(link), distances_[link.frame]);
}

Distance Stacks::distance_in_rule(const Link& link) const {
    if (!link.rounds) return program_.distance(link.address);
    const Instruction& instruction = program_.at(link.address);
    if (instruction.op == Op::kRepeat) return program_.distance_after_rounds(instruction, link.rounds);
    return add(instruction.op == Op::kMember ? tallies_.after_separator(link.rounds)
                                             : tallies_.after_member(link.rounds),
               program_.distance(instruction.next));
}

const Link& Stacks::nearest(Frame frame) const {
    const std::span<const Link> all = links(frame);
    return *std::ranges::min_element(all, {}, [&](const Link& link) { return distance(link); });
}

void Stacks::import(const Stacks& other, std::vector<Item>& items) {
    // A frame only links to lower numbers, so one pass down finds those in use, and one up copies them.
    std::vector<bool> used(other.frames_.size());
    for (const Item& item : items) used[item.frame] = true;
    for (Frame frame = other.frames_.size(); frame--;)
        if (used[frame])
            for (const Link& link : other.links(frame)) used[link.frame] = true;
    std::vector<Frame> renumbered(used.size(), kBottom);
    for (Frame frame = 1; frame < used.size(); ++frame) {
        if (!used[frame]) continue;
        gathered_.clear();
        for (const auto& [address, caller, rounds] : other.links(frame)) {
            const bool is_tally = rounds && program_.at(address).op != Op::kRepeat;
            gathered_.push_back(
                {address, renumbered[caller], is_tally ? tallies_.import(other.tallies_, rounds) : rounds});
        }
        renumbered[frame] = intern(gathered_);
    }
    for (Item& item : items) item.frame = renumbered[item.frame];
}

size_t Stacks::bytes() const {
    return tallies_.bytes() + frames_.bytes() + bytes_of(distances_) + bytes_of(items_) + seen_.bytes();
}

}  // namespace structgen
