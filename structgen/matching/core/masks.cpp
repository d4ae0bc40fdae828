#include "masks.hpp"

namespace structgen {

namespace {
// From this many children on, a node is worth some preparation.
constexpr uint32_t kManyChildren = 12;
// From this many tokens below it on, a node is worth a shortcut. In a tiny vocabulary, fewer will do.
constexpr size_t kManyTokens = 48;
// A mask of more parts than this is merged into one.
constexpr size_t kMostParts = 8;
// A mask that makes no more states than this is quick.
constexpr size_t kFewStates = 6;
}  // namespace

Masks::Masks(Automaton& automaton, const Vocabulary& vocabulary)
    : automaton_(automaton),
      vocabulary_(vocabulary),
      many_tokens_(std::clamp<size_t>(vocabulary.size() / 32, 1, kManyTokens)),
      shortcuts_(automaton, vocabulary) {}

size_t Masks::bytes() const {
    return shortcuts_.bytes() + bytes_of(index_) + bytes_of(masks_) + bytes_of(parts_) + bytes_of(flips_) +
           own_set_bytes_;
}

void Masks::fill(State state, uint32_t* out) {
    const size_t before = automaton_.size();
    if (!is_known(state)) compute(state, true);
    last_states_ = automaton_.size() - before;
    write(masks_[index_[state]], out);
}

void Masks::anticipate(State state) try {
    if (is_known(state) || last_states_ > kFewStates) return;
    if (const std::optional<Loop> loop = shortcuts_.loop(state)) {
        if (!is_known(loop->state)) compute(loop->state, false);
        return;
    }
    ByteSet rest = automaton_.alive(state) & kAscii;
    for (const Run& run : shortcuts_.runs(state, rest)) rest -= run.first.characters;
    rest.for_each([&](uint8_t byte) { automaton_.step(state, byte); });
} catch (const LimitError&) {  // It comes again if the mask is asked for.
}

void Masks::write(const Mask& mask, uint32_t* out) const {
    size_t part = mask.first_part;
    if (mask.like != kDead)
        write(masks_[index_[mask.like]], out);
    else if (part < mask.end_part && parts_[part].set)
        std::ranges::copy(*parts_[part++].set, out);
    else
        std::fill_n(out, vocabulary_.words(), 0);
    for (; part < mask.end_part; ++part) parts_[part].flip_in(out);
    for (size_t index = mask.first_flip; index < mask.end_flip; ++index) flip(out, flips_[index]);
}

void Masks::compute(State state, bool may_borrow) {
    const std::optional<Loop> loop = may_borrow ? shortcuts_.loop(state) : std::nullopt;
    if (loop && !is_known(loop->state)) compute(loop->state, false);
    const Mask mask{loop ? loop->state : kDead, parts_.size(), 0, flips_.size(), 0};
    visits_.clear();
    if (loop) {
        const ByteSet plain = loop->plain ? loop->plain->whole() : ByteSet();
        const Trie& trie = loop->plain ? slice({Trie::kRoot, plain, plain}).outside() : vocabulary_.trie();
        take_difference(trie, Trie::kRoot, state, *loop);
    } else {
        visit({&vocabulary_.trie(), Trie::kRoot, state}, false);
    }
    while (!visits_.empty()) {
        const Visit next = visits_.back();
        visits_.pop_back();
        visit(next, true);
    }
    slices_.clear();
    keep(state, mask);
}

void Masks::keep(State state, Mask mask) {
    mask.end_part = parts_.size();
    mask.end_flip = flips_.size();
    const bool borrows_twice = mask.like != kDead && masks_[index_[mask.like]].like != kDead;
    if (borrows_twice || mask.end_part - mask.first_part > kMostParts ||
        mask.end_flip - mask.first_flip > vocabulary_.words() / 2) {
        TokenSet merged(vocabulary_.words());
        write(mask, merged.data());
        own_set_bytes_ += bytes_of(merged);
        flips_.resize(mask.first_flip);
        parts_.resize(mask.first_part);
        parts_.push_back({std::make_shared<const TokenSet>(std::move(merged))});
        mask = {kDead, mask.first_part, parts_.size()};
    }
    if (state >= index_.size()) index_.resize(2 * size_t{state} + 1);
    masks_.push_back(mask);
    index_[state] = static_cast<uint32_t>(masks_.size() - 1);
}

Slice& Masks::slice(const SliceKey& key) {
    return *slices_.emplace_back(vocabulary_.slice(key));
}

// `state` has read the bytes of `node`.
void Masks::reach(const Trie& trie, uint32_t node, State state) {
    if (state == kDead) return;
    for (const Token token : trie.own(trie.node(node))) flips_.push_back(token);
    if (trie.node(node).children) visits_.push_back({&trie, node, state});
}

void Masks::visit(const Visit& visit, bool may_borrow) {
    const auto [trie, node, state] = visit;
    ByteSet rest = automaton_.alive(state);
    if (trie == &vocabulary_.trie() && trie->below(trie->node(node)).size() >= many_tokens_) {
        if (const std::optional<Loop> loop = may_borrow ? shortcuts_.loop(state) : std::nullopt) {
            this->visit({trie, node, loop->state}, false);
            return take_difference(*trie, node, state, *loop);
        }
        rest &= vocabulary_.bytes_below(node);
        for (const Run& run : shortcuts_.runs(state, rest)) {
            take_run(node, state, run);
            rest -= run.first.characters;
        }
    }
    visit_children(visit, rest);
}

void Masks::visit_children(const Visit& visit, const ByteSet& alive) {
    const Trie& trie = *visit.trie;
    const Trie::Node& node = trie.node(visit.node);
    uint32_t child = node.first_child, end = child + node.children;
    if (node.children >= kManyChildren) {
        if (alive.empty()) return;
        child = trie.lower_bound(node, alive.lowest());
        end = trie.lower_bound(node, alive.highest() + 1);  // No byte of UTF-8 is 0xFF.
    }
    for (; child < end; ++child) {
        const uint8_t byte = trie.label(child);
        if (!alive.contains(byte)) continue;
        const Trie::Node& reached = trie.node(child);
        for (const Token token : trie.own(reached)) flips_.push_back(token);
        if (reached.children) visits_.push_back({&trie, child, automaton_.step(visit.state, byte)});
    }
}

void Masks::take_run(uint32_t node, State state, const Run& run) {
    Slice& tokens = slice({node, run.first.characters, run.rest.characters});
    if (Tokens inside = tokens.inside(run.length); inside.set || inside.count)
        parts_.push_back(std::move(inside));
    chain_.assign({state, automaton_.step(state, run.first.example)});
    (run.alive & tokens.exit_bytes()).for_each([&](uint8_t byte) {
        for (const auto& [depth, exit, trie] : tokens.exits(byte)) {
            if (depth > run.length) break;
            while (chain_.size() <= depth) chain_.push_back(automaton_.step(chain_.back(), run.rest.example));
            if (!automaton_.alive(chain_[depth]).contains(byte)) continue;
            // A state is only made where some token goes on from it.
            reach(*trie, exit,
                  trie->node(exit).children ? automaton_.step(chain_[depth], byte) : chain_[depth]);
        }
    });
}

// Walks both states together, and stops wherever they meet: below that they allow the same tokens.
void Masks::take_difference(const Trie& trie, uint32_t start, State state, const Loop& loop) {
    pairs_.assign(1, {start, state, loop.state});
    while (!pairs_.empty()) {
        const auto [index, one, other] = pairs_.back();
        pairs_.pop_back();
        const Trie::Node& node = trie.node(index);
        ByteSet differing = automaton_.alive(one) | automaton_.alive(other);
        if (node.children >= kManyChildren &&
            automaton_.step(one, loop.example) == automaton_.step(other, loop.example))
            differing -= automaton_.alike(one, loop.example) & automaton_.alike(other, loop.example);
        for (uint32_t child = node.first_child; child < node.first_child + node.children; ++child) {
            const uint8_t byte = trie.label(child);
            if (!differing.contains(byte)) continue;
            const State left = automaton_.step(one, byte), right = automaton_.step(other, byte);
            if (left == right) continue;
            if (left == kDead || right == kDead)
                reach(trie, child, left == kDead ? right : left);
            else if (trie.node(child).children)
                pairs_.push_back({child, left, right});
        }
    }
}

}  // namespace structgen
