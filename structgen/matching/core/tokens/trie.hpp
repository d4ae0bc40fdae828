// Tokens by their bytes, in flat arrays. A node's children are adjacent, and so are the tokens below it.
#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "../byte_set.hpp"

namespace structgen {

class Trie {
public:
    using Entry = std::pair<std::string_view, Token>;
    static constexpr uint32_t kRoot = 0;
    static constexpr size_t kMostTokens = (1 << 23) - 1;

    struct Node {
        uint32_t first_child;
        uint32_t first_token, end_token;
        uint32_t own_tokens : 23, children : 9;
    };

    Trie() : Trie(std::vector<Entry>{}) {}
    explicit Trie(std::vector<Entry> entries);

    uint32_t size() const { return static_cast<uint32_t>(nodes_.size()); }
    const Node& node(uint32_t index) const { return nodes_[index]; }
    uint8_t label(uint32_t index) const { return labels_[index]; }

    // The child of `parent` for `byte`, or kRoot if it has none.
    uint32_t child(uint32_t parent, uint8_t byte) const;

    // The node of these bytes, if some token starts with them.
    std::optional<uint32_t> find(std::string_view bytes) const;

    // The first child of `parent` whose byte is no lower than `byte`, or the end of its children.
    uint32_t lower_bound(const Node& parent, uint8_t byte) const {
        const uint8_t* first = labels_.data() + parent.first_child;
        return static_cast<uint32_t>(std::lower_bound(first, first + parent.children, byte) - labels_.data());
    }

    // The tokens that end at a node, by rising id, and those that start with its bytes.
    std::span<const Token> own(const Node& node) const {
        return {tokens_.data() + node.first_token, node.own_tokens};
    }
    std::span<const Token> below(const Node& node) const {
        return {tokens_.data() + node.first_token, tokens_.data() + node.end_token};
    }

    size_t bytes() const { return nodes_.size() * (sizeof(Node) + 1) + tokens_.size() * sizeof(Token); }

private:
    std::vector<Node> nodes_;
    std::vector<uint8_t> labels_;
    std::vector<Token> tokens_;
};

}  // namespace structgen
