#include "estimator.hpp"

namespace structgen {

namespace {
// Less than this share of the likeliest way to go on is not followed.
constexpr double kNegligible = 0.02;
constexpr size_t kLongestChunk = 256, kLongestPunctuation = 8;
constexpr ByteSet kPunctuation =
    kAscii - kDigits - ByteSet::range('A', 'Z') - ByteSet::range('a', 'z') - ByteSet::range('_', '_');

// Tokenizers begin a new token at a space, so the tokens of a text are those of its chunks.
std::string_view first_chunk(std::string_view text) {
    return text.substr(0, std::min(text.find(' ', 1), kLongestChunk + text.starts_with(' ')));
}
}  // namespace

Estimate Estimator::estimate(const Branch& root, std::string_view text, bool is_number) {
    Estimate found;
    std::vector<Way> ways{{1, 0, root.is_evaluated() ? &root : nullptr}};
    std::optional<size_t> likeliest;
    for (size_t index = 0; index < ways.size(); ++index) {
        const Way way = ways[index];
        const std::string_view rest = text.substr(way.size), chunk = first_chunk(rest);
        if (rest.empty() && !is_number) {
            found.known += way.probability;
        } else if (!way.branch) {
            found.open += way.probability;
            if (!likeliest || way.probability > ways[*likeliest].probability) likeliest = index;
        } else if (rest.empty()) {
            found.known += way.probability * ends_number(*way.branch);
        } else {
            const double whole = chunk.size() == rest.size() ? mass_starting_with(*way.branch, rest) : 0;
            if (!is_number) found.known += way.probability * whole;
            const std::vector<Token>& tokens = first_tokens(chunk);
            double highest = whole;
            for (const Token token : tokens) highest = std::max(highest, way.branch->probability(token));
            for (const Token token : tokens) {
                const double share = way.branch->probability(token);
                const size_t size = vocabulary_->piece(token).size();
                if (size < rest.size() + is_number && (token == tokens[0] || share >= kNegligible * highest))
                    ways.push_back({way.probability * share, way.size + size,
                                    way.branch->evaluated_child(token), index, token});
            }
        }
    }
    if (found.open <= found.known * kNegligible) return {found.known, 0, {}, text.size()};
    found.read = ways[*likeliest].size;
    for (size_t index = *likeliest; index; index = ways[index].previous)
        found.frontier.push_back(ways[index].token);
    std::ranges::reverse(found.frontier);
    return found;
}

Estimates Estimator::estimate_all(const Branch& root, std::string_view lead,
                                  std::span<const std::pair<std::string_view, bool>> texts) {
    Estimates all;
    std::map<std::vector<Token>, size_t> groups;
    std::string whole(lead);
    for (const auto& [text, is_number] : texts) {
        whole.replace(lead.size(), whole.npos, text);
        Estimate found = estimate(root, whole, is_number);
        all.known.push_back(found.known);
        all.open.push_back(found.open);
        all.groups.push_back(groups.try_emplace(std::move(found.frontier), groups.size()).first->second);
        all.unread.push_back(whole.size() - found.read);
    }
    return all;
}

// The usual one, and then the others that spell a start of its punctuation.
const std::vector<Token>& Estimator::first_tokens(std::string_view chunk) {
    if (const auto known = first_tokens_.find(chunk); known != first_tokens_.end()) return known->second;
    std::vector<Token> tokens{vocabulary_->checked(first_token_(chunk))};
    const Trie& trie = vocabulary_->trie();
    uint32_t node = Trie::kRoot;
    for (const char byte : chunk.substr(0, kLongestPunctuation)) {
        if (!kPunctuation.contains(byte) || (node = trie.child(node, byte)) == Trie::kRoot) break;
        for (const Token token : trie.own(trie.node(node)))
            if (token != tokens[0]) tokens.push_back(token);
    }
    return first_tokens_.emplace(chunk, std::move(tokens)).first->second;
}

double Estimator::mass_starting_with(const Branch& branch, std::string_view prefix) const {
    const std::optional<uint32_t> node = vocabulary_->trie().find(prefix);
    return node ? branch.mass_below(vocabulary_->trie(), *node) : 0;
}

// A comma ends a number unless a digit follows it, as in `25,000`.
double Estimator::ends_number(const Branch& branch) const {
    double mass = 0;
    for (const char closer : std::string_view(",]} \n")) mass += mass_starting_with(branch, {&closer, 1});
    for (const Token token : vocabulary_->end_tokens()) mass += branch.probability(token);
    const Trie& trie = vocabulary_->trie();
    const std::optional<uint32_t> commas = trie.find(",");
    for (const Token comma : commas ? trie.own(trie.node(*commas)) : std::span<const Token>()) {
        if (const Branch* after = branch.evaluated_child(comma))
            for (char digit = '0'; digit <= '9'; ++digit)
                mass -= branch.probability(comma) * mass_starting_with(*after, {&digit, 1});
    }
    return std::max(mass, 0.0);
}

}  // namespace structgen
