#include "vocabulary.hpp"

#include "../characters.hpp"
#include "../errors.hpp"
#include "slice.hpp"

namespace structgen {

namespace {
constexpr size_t kMostPieceBytes = size_t{1} << 26;
constexpr size_t kMostSliceBytes = size_t{64} << 20;
}  // namespace

Vocabulary::Vocabulary(const std::vector<std::string_view>& pieces, const std::vector<int64_t>& end_tokens,
                       const std::vector<int64_t>& control_tokens) {
    for (const std::string_view piece : pieces) {
        if (pieces.size() > Trie::kMostTokens || bytes_.size() + piece.size() > kMostPieceBytes)
            throw OptionError(
                "a vocabulary can hold 8 million tokens and 64 MiB; pass one piece for each token");
        bytes_ += piece;
        offsets_.push_back(static_cast<uint32_t>(bytes_.size()));
    }
    control_ = text_ = whole_text_ = by_length_[0] = TokenSet(words());
    for (const int64_t id : control_tokens) insert(control_, checked(id));
    for (const int64_t id : end_tokens) end_tokens_.push_back(checked(id));
    std::ranges::sort(end_tokens_);
    end_tokens_.erase(std::unique(end_tokens_.begin(), end_tokens_.end()), end_tokens_.end());

    lengths_.resize(size());
    std::vector<Trie::Entry> entries;
    for (Token token = 0; token < size(); ++token) {
        const std::string_view bytes = piece(token);
        // llama.cpp reads a piece only up to its first NUL, so it would disagree about such a token.
        if (bytes.empty() || bytes.find('\0') != bytes.npos || is_control(token) || is_end(token)) continue;
        const Validity kind = validity(bytes);
        if (kind == Validity::kInvalid) continue;
        if (kind == Validity::kWhole) insert(whole_text_, token);
        insert(text_, token);
        entries.emplace_back(bytes, token);
        ++weights_[static_cast<uint8_t>(bytes[0])];
        for (uint32_t digits = 0; const char byte : bytes) {
            lengths_[token] += !kContinuations.contains(byte);
            digits = kDigits.contains(byte) ? digits + 1 : 0;
            most_digits_ = std::max(most_digits_, digits);
        }
        insert(by_length_.try_emplace(lengths_[token], words()).first->second, token);
    }
    trie_ = Trie(std::move(entries));
    bytes_below_.resize(trie_.size());
    for (uint32_t index = trie_.size(); index--;) {  // Children come after their parents.
        const Trie::Node& node = trie_.node(index);
        for (uint32_t child = node.first_child; child < node.first_child + node.children; ++child) {
            bytes_below_[index] |= bytes_below_[child];
            bytes_below_[index].insert(trie_.label(child));
        }
    }
    for (auto shorter = by_length_.begin(), longer = std::next(shorter); longer != by_length_.end();
         shorter = longer++)
        for (size_t word = 0; word < words(); ++word) longer->second[word] |= shorter->second[word];
    slice_json_strings();
}

// Nearly every grammar needs this slice, and it takes as long to make as a thousand masks.
void Vocabulary::slice_json_strings() const {
    ByteSet plain = ByteSet::range(0x20, 0x7F) | kLeads;
    for (const uint8_t special : {'"', '\\'}) plain.erase(special);
    const std::shared_ptr<Slice> content = slice({Trie::kRoot, plain, plain});
    content->outside();
    (content->exit_bytes() & (kAscii - plain)).for_each([&](uint8_t byte) { content->exits(byte); });
}

Token Vocabulary::checked(int64_t id) const {
    if (id < 0 || static_cast<uint64_t>(id) >= size())
        throw OptionError("there is no token " + std::to_string(id) + " in a vocabulary of " +
                          std::to_string(size()) + " tokens; use the vocabulary of the model that gave it");
    return static_cast<Token>(id);
}

size_t Vocabulary::weight(const ByteSet& bytes) const {
    size_t total = 0;
    bytes.for_each([&](uint8_t byte) { total += weights_[byte]; });
    return total;
}

std::optional<std::vector<Token>> Vocabulary::spell(std::string_view text) const {
    constexpr size_t kNoSpelling = ~size_t{0};
    struct Spelling {
        size_t tokens = kNoSpelling;
        Token first = 0;
    };
    std::vector<Spelling> from(text.size() + 1);
    from.back().tokens = 0;
    for (size_t start = text.size(); start--;) {
        uint32_t node = Trie::kRoot;
        for (size_t end = start; end < text.size() && (node = trie_.child(node, text[end])) != Trie::kRoot;) {
            const size_t rest = from[++end].tokens;
            const std::span<const Token> tokens = trie_.own(trie_.node(node));
            // Among equal pieces, byte fallback tokens have the lower ids, and models rarely write those.
            if (!tokens.empty() && rest < from[start].tokens) from[start] = {rest + 1, tokens.back()};
        }
    }
    if (from[0].tokens == kNoSpelling) return std::nullopt;
    std::vector<Token> tokens;
    for (size_t start = 0; start < text.size(); start += piece(tokens.back()).size())
        tokens.push_back(from[start].first);
    return tokens;
}

std::span<const Token> Vocabulary::starting_with(std::string_view prefix) const {
    const std::optional<uint32_t> node = trie_.find(prefix);
    return node ? trie_.below(trie_.node(*node)) : std::span<const Token>();
}

std::shared_ptr<Slice> Vocabulary::slice(const SliceKey& key) const {
    const std::scoped_lock lock(slices_mutex_);
    if (slice_bytes_ > kMostSliceBytes) {
        slices_.clear();
        slice_bytes_ = 0;
    }
    std::shared_ptr<Slice>& slice = slices_[key];
    if (!slice) slice = std::make_shared<Slice>(*this, key);
    return slice;
}

}  // namespace structgen
