#include "masks.hpp"

namespace structgen {

namespace {
// A single character of a smaller class than this is quicker to walk than to slice.
constexpr int kWideClass = 100;
// From this many children on, a node is worth some preparation.
constexpr uint32_t kManyChildren = 12;
}  // namespace

size_t Masks::bytes() const {
    return bytes_of(index_) + bytes_of(masks_) + bytes_of(flips_) + dense_bytes_;
}

void Masks::fill(State state, uint32_t* out) {
    if (!is_known(state)) compute(state, true);
    write(masks_[index_[state]], out);
}

void Masks::write(const Mask& mask, uint32_t* out) const {
    if (mask.base)
        std::ranges::copy(*mask.base, out);
    else if (mask.like != kDead)
        write(masks_[index_[mask.like]], out);
    else
        std::fill_n(out, vocabulary_.words(), 0);
    for (size_t index = mask.first_flip; index < mask.end_flip; ++index) flip(out, flips_[index]);
}

void Masks::compute(State state, bool may_borrow) {
    Mask mask = choose_and_walk(state, may_borrow);
    mask.end_flip = flips_.size();
    const bool borrows_twice = mask.like != kDead && masks_[index_[mask.like]].like != kDead;
    if (borrows_twice || mask.end_flip - mask.first_flip > vocabulary_.words() / 2) {
        TokenSet dense(vocabulary_.words());
        write(mask, dense.data());
        flips_.resize(mask.first_flip);
        dense_bytes_ += bytes_of(dense);
        mask = {std::make_shared<const TokenSet>(std::move(dense))};
    }
    if (state >= index_.size()) index_.resize(2 * size_t{state} + 1);
    masks_.push_back(std::move(mask));
    index_[state] = static_cast<uint32_t>(masks_.size() - 1);
}

Masks::Mask Masks::choose_and_walk(State state, bool may_borrow) {
    if (const std::optional<Group> group = heaviest_group(state, kAscii | kLeads)) {
        const uint8_t example = group->example;
        const State next = automaton_.step(state, example);
        if (may_borrow && next != state && !rounds_left(state, next, group->characters) &&
            automaton_.step(next, example) == next) {
            // Both states allow all plain text, so they can only differ on the tokens with something else.
            if (const CharClass* plain = free_class(state, example)) {
                const std::shared_ptr<Slice> slice = vocabulary_.slice(plain->whole());
                return from_loop(state, next, slice->outside(), example);
            }
            const ByteSet lost = automaton_.alive(next) - automaton_.alive(state);
            if (lost.empty() || 8 * vocabulary_.weight(lost) < vocabulary_.weight(automaton_.alive(next)))
                return from_loop(state, next, vocabulary_.trie(), example);
        }
        if (const std::optional<Run> run = find_run(state, *group)) return from_run(state, *run);
    }
    const Mask mask{nullptr, kDead, flips_.size()};
    walk(vocabulary_.trie(), Trie::kRoot, state);
    return mask;
}

std::optional<Masks::Group> Masks::heaviest_group(State state, const ByteSet& within) const {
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

const CharClass* Masks::free_class(State state, uint8_t example) const {
    const Program& program = automaton_.program();
    for (const Item& item : automaton_.items(state)) {
        const Instruction& instruction = program.at(item.address);
        if (instruction.op == Op::kFree && program.characters(instruction).whole().contains(example))
            return &program.characters(instruction);
    }
    return nullptr;
}

// Where the step from `state` to `next` was one round of a counter, and nothing but that counter takes
// the characters, all later rounds go the same way. This spares making a state for each of them.
std::optional<uint32_t> Masks::rounds_left(State state, State next, const ByteSet& characters) const {
    const Program& program = automaton_.program();
    struct Round {
        Address address;
        Link link;
    };
    const auto only_taker = [&](State of) -> std::optional<Round> {
        std::optional<Round> found;
        for (const Item& item : automaton_.items(of)) {
            if ((automaton_.bytes_for(item) & characters).empty()) continue;
            const std::span<const Link> links = automaton_.stacks().links(item.frame);
            if (found || links.size() != 1 || !links[0].rounds) return std::nullopt;
            if (program.at(item.address).op != Op::kClass || program.at(links[0].address).op != Op::kRepeat)
                return std::nullopt;
            found = {item.address, links[0]};
        }
        return found;
    };
    const std::optional<Round> before = only_taker(state);
    const std::optional<Round> after = before ? only_taker(next) : std::nullopt;
    if (!after || after->address != before->address) return std::nullopt;
    const auto [address, frame, rounds] = before->link;
    const Counter& counter = program.counter(program.at(address));
    if (after->link != Link{address, frame, rounds + 1} || rounds < counter.minimum) return std::nullopt;
    return counter.maximum == kUnbounded ? kUnbounded : counter.maximum - rounds + 1;
}

// Narrowing the group on the way keeps what was found so far true, since a part of it does the same.
std::optional<Masks::Run> Masks::find_run(State state, Group group) {
    Run run{group, 0, {}};
    ByteSet& characters = run.group.characters;
    for (; run.length < vocabulary_.longest(); ++run.length) {
        const ByteSet alive = automaton_.alive(state);
        run.alive |= alive;
        if ((alive & characters).empty()) break;
        if (!(characters - automaton_.alike(state, run.group.example)).empty()) {
            const std::optional<Group> part = heaviest_group(state, characters);
            const ByteSet dead = characters - alive;
            if (!part || vocabulary_.weight(part->characters) < vocabulary_.weight(dead)) {
                if ((dead & kAscii).empty()) return std::nullopt;
                run.group = {dead, dead.lowest()};
                break;
            }
            run.group = *part;
        }
        const State next = automaton_.step(state, run.group.example);
        if (const auto left = next == state ? kUnbounded : rounds_left(state, next, characters)) {
            run.alive |= automaton_.alive(next);
            run.length += std::min(*left, vocabulary_.longest());
            break;
        }
        state = next;
    }
    if (run.length < 2 && characters.size() < kWideClass) return std::nullopt;
    return run;
}

Masks::Mask Masks::from_run(State state, const Run& run) {
    const ByteSet& characters = run.group.characters;
    const std::shared_ptr<Slice> slice = vocabulary_.slice(characters);
    const Mask mask{slice->inside(run.length), kDead, flips_.size()};
    const Trie& trie = vocabulary_.trie();
    (automaton_.alive(state) - characters).for_each([&](uint8_t byte) {
        const uint32_t node = trie.child(Trie::kRoot, byte);
        if (node != Trie::kRoot) walk(trie, node, automaton_.step(state, byte));
    });
    chain_.assign(1, state);
    (run.alive & slice->exit_bytes()).for_each([&](uint8_t byte) {
        for (const Exit& exit : slice->exits(byte)) {
            if (exit.depth > run.length) break;
            while (chain_.size() <= exit.depth)
                chain_.push_back(automaton_.step(chain_.back(), run.group.example));
            walk(*exit.trie, exit.node, automaton_.step(chain_[exit.depth], byte));
        }
    });
    return mask;
}

// Walks both states together, and stops wherever they meet: below that they allow the same tokens.
Masks::Mask Masks::from_loop(State state, State loop, const Trie& trie, uint8_t example) {
    if (!is_known(loop)) compute(loop, false);
    const Mask mask{nullptr, loop, flips_.size()};
    pairs_.assign(1, {Trie::kRoot, state, loop});
    while (!pairs_.empty()) {
        const auto [index, one, other] = pairs_.back();
        pairs_.pop_back();
        const Trie::Node& node = trie.node(index);
        ByteSet differing = automaton_.alive(one) | automaton_.alive(other);
        if (node.children >= kManyChildren &&
            automaton_.step(one, example) == automaton_.step(other, example))
            differing -= automaton_.alike(one, example) & automaton_.alike(other, example);
        for (uint32_t child = node.first_child; child < node.first_child + node.children; ++child) {
            const uint8_t byte = trie.label(child);
            if (!differing.contains(byte)) continue;
            const State left = automaton_.step(one, byte), right = automaton_.step(other, byte);
            if (left == right) continue;
            if (left == kDead || right == kDead)
                walk(trie, child, left == kDead ? right : left);
            else if (trie.node(child).children)
                pairs_.push_back({child, left, right});
        }
    }
    return mask;
}

void Masks::walk(const Trie& trie, uint32_t start, State from) {
    if (from == kDead) return;
    for (const Token token : trie.own(trie.node(start))) flips_.push_back(token);
    visits_.assign(1, {start, from, kDead});
    while (!visits_.empty()) {
        const Trie::Node& node = trie.node(visits_.back().node);
        const State state = visits_.back().state;
        visits_.pop_back();
        const ByteSet alive = automaton_.alive(state);
        uint32_t child = node.first_child, end = child + node.children;
        if (node.children >= kManyChildren) {
            if (alive.empty()) continue;
            child = trie.lower_bound(node, alive.lowest());
            end = trie.lower_bound(node, alive.highest() + 1);  // No byte of UTF-8 is 0xFF.
        }
        for (; child < end; ++child) {
            const uint8_t byte = trie.label(child);
            if (!alive.contains(byte)) continue;
            const Trie::Node& reached = trie.node(child);
            for (const Token token : trie.own(reached)) flips_.push_back(token);
            if (reached.children) visits_.push_back({child, automaton_.step(state, byte), kDead});
        }
    }
}

}  // namespace structgen
