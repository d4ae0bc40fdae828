#include "slice.hpp"

#include "../tables.hpp"
#include "../vectorised.hpp"

namespace structgen {

namespace {
// Merging pays where many small subtrees are much alike, as after the `"` of `."`, `)"` and `!"`.
constexpr size_t kFewestMergedExits = 4, kMostMergedTokens = 2048;
// From one token in so many on, a set is written sooner than a list.
constexpr size_t kSparsestSet = 256;

uint32_t characters_up_to(const Vocabulary& vocabulary, uint32_t node) {
    const Trie& trie = vocabulary.trie();
    uint32_t length = 0;
    for (uint32_t at = Trie::kRoot, offset = 0; at != node; ++offset) {
        const char byte = vocabulary.piece(trie.below(trie.node(node))[0])[offset];
        at = trie.child(at, byte);
        length += !kContinuations.contains(byte);
    }
    return length;
}

STRUCTGEN_VECTORISED void flip_all(const TokenSet& set, uint32_t* words) {
    std::transform(set.begin(), set.end(), words, words, std::bit_xor());
}
}  // namespace

void Tokens::flip_in(uint32_t* words) const {
    if (set) flip_all(*set, words);
    for (size_t index = 0; index < count; ++index) flip(words, (*list)[index]);
}

Slice::Slice(const Vocabulary& vocabulary, const SliceKey& key)
    : vocabulary_(vocabulary), prefix_length_(characters_up_to(vocabulary, key.node)) {
    const Trie& trie = vocabulary.trie();
    const ByteSet staying = key.rest | kContinuations;
    std::vector<std::span<const Token>> inside;
    std::vector<Exit> exits;
    std::vector<std::pair<uint32_t, uint32_t>> pending{{key.node, 0}};
    while (!pending.empty()) {
        const auto [index, depth] = pending.back();
        pending.pop_back();
        const Trie::Node& node = trie.node(index);
        if (depth && (!node.children || (vocabulary.bytes_below(index) - staying).empty())) {
            inside.push_back(trie.below(node));
            continue;
        }
        if (depth && node.own_tokens) inside.push_back(trie.own(node));
        for (uint32_t child = node.first_child; child < node.first_child + node.children; ++child) {
            const uint8_t byte = trie.label(child);
            if ((depth ? key.rest : key.first).contains(byte)) {
                pending.emplace_back(child, depth + 1);
            } else if (depth && kContinuations.contains(byte)) {
                pending.emplace_back(child, depth);
            } else if (depth) {
                exits.push_back({depth, child, &trie});
                exit_bytes_.insert(byte);
            }
        }
    }
    keep_inside(inside);
    exits_.resize(exit_bytes_.size());
    for (const Exit& exit : exits) exits_[exit_bytes_.rank(trie.label(exit.node))].push_back(exit);
    vocabulary.note_slice_bytes(2 * sizeof(Slice) + bytes_of(exits) + bytes_of(exits_));
}

void Slice::keep_inside(const std::vector<std::span<const Token>>& groups) {
    size_t count = 0;
    for (const std::span<const Token> group : groups) count += group.size();
    if (count < 8 + vocabulary_.size() / kSparsestSet) {
        std::vector<Token> list;
        for (const std::span<const Token> group : groups) list.insert(list.end(), group.begin(), group.end());
        std::ranges::sort(list, {}, [&](Token token) { return vocabulary_.length(token); });
        for (const Token token : list) list_lengths_.push_back(vocabulary_.length(token));
        vocabulary_.note_slice_bytes(bytes_of(list) + bytes_of(list_lengths_));
        list_ = std::make_shared<const std::vector<Token>>(std::move(list));
        return;
    }
    TokenSet tokens(vocabulary_.words());
    for (const std::span<const Token> group : groups)
        for (const Token token : group) insert(tokens, token);
    vocabulary_.note_slice_bytes(bytes_of(tokens));
    sets_[vocabulary_.longest()] = std::make_shared<const TokenSet>(std::move(tokens));
}

Tokens Slice::inside(uint32_t length) {
    const uint32_t longest = std::min(prefix_length_ + length, vocabulary_.longest());
    if (list_) {
        const auto count = std::ranges::upper_bound(list_lengths_, longest) - list_lengths_.begin();
        return {nullptr, list_, static_cast<size_t>(count)};
    }
    const std::scoped_lock lock(mutex_);
    std::shared_ptr<const TokenSet>& cached = sets_[longest];
    if (!cached) {
        TokenSet tokens = *sets_[vocabulary_.longest()];
        const TokenSet& short_enough = vocabulary_.no_longer_than(longest);
        for (size_t word = 0; word < tokens.size(); ++word) tokens[word] &= short_enough[word];
        vocabulary_.note_slice_bytes(bytes_of(tokens));
        cached = std::make_shared<const TokenSet>(std::move(tokens));
    }
    return {cached};
}

std::span<const Exit> Slice::exits(uint8_t byte) {
    const std::scoped_lock lock(mutex_);
    std::vector<Exit>& exits = exits_[exit_bytes_.rank(byte)];
    if (!merged_.contains(byte)) merge_exits(exits);
    merged_.insert(byte);
    return exits;
}

void Slice::merge_exits(std::vector<Exit>& exits) {
    const Trie& trie = vocabulary_.trie();
    std::ranges::stable_sort(exits, {}, &Exit::depth);
    std::vector<Exit> merged;
    for (auto first = exits.begin(); first != exits.end();) {
        const uint32_t depth = first->depth;
        const std::span<const Exit> level(first, std::ranges::upper_bound(exits, depth, {}, &Exit::depth));
        first += static_cast<ptrdiff_t>(level.size());
        size_t tokens = 0;
        for (const Exit& exit : level) tokens += trie.below(trie.node(exit.node)).size();
        if (level.size() < kFewestMergedExits || tokens > kMostMergedTokens) {
            merged.insert(merged.end(), level.begin(), level.end());
            continue;
        }
        std::vector<Trie::Entry> rests;
        for (const Exit& exit : level) {
            for (const Token token : trie.below(trie.node(exit.node))) {
                const std::string_view piece = vocabulary_.piece(token);
                size_t offset = 0;
                for (uint32_t begun = 0; begun <= prefix_length_ + depth; ++offset)
                    begun += !kContinuations.contains(piece[offset]);
                rests.emplace_back(piece.substr(offset), token);
            }
        }
        merged.push_back({depth, Trie::kRoot, &merged_tries_.emplace_back(std::move(rests))});
        vocabulary_.note_slice_bytes(merged_tries_.back().bytes());
    }
    exits = std::move(merged);
}

const Trie& Slice::outside() {
    const Tokens staying = inside(vocabulary_.longest());
    const std::scoped_lock lock(mutex_);
    if (!outside_) {
        const Trie& trie = vocabulary_.trie();
        TokenSet inside(vocabulary_.words());
        staying.flip_in(inside.data());
        std::vector<Trie::Entry> entries;
        for (const Token token : trie.below(trie.node(Trie::kRoot)))
            if (!contains(inside, token)) entries.emplace_back(vocabulary_.piece(token), token);
        vocabulary_.note_slice_bytes(outside_.emplace(std::move(entries)).bytes());
    }
    return *outside_;
}

}  // namespace structgen
