#include "trie.hpp"

namespace structgen {

Trie::Trie(std::vector<Entry> entries) {
    if (!std::ranges::is_sorted(entries)) std::ranges::sort(entries);
    tokens_.reserve(entries.size());
    for (const Entry& entry : entries) tokens_.push_back(entry.second);

    nodes_.push_back({0, 0, static_cast<uint32_t>(entries.size()), 0, 0});
    labels_.push_back(0);
    // Depth first, so that a subtree lies together in memory.
    std::vector<std::pair<uint32_t, size_t>> pending{{kRoot, 0}};
    while (!pending.empty()) {
        const auto [index, depth] = pending.back();
        pending.pop_back();
        Node node = nodes_[index];
        uint32_t next = node.first_token;
        while (next < node.end_token && entries[next].first.size() == depth) ++next;
        node.own_tokens = next - node.first_token;
        node.first_child = static_cast<uint32_t>(nodes_.size());
        while (next < node.end_token) {
            const uint32_t first = next;
            const char label = entries[first].first[depth];
            while (next < node.end_token && entries[next].first[depth] == label) ++next;
            pending.emplace_back(static_cast<uint32_t>(nodes_.size()), depth + 1);
            nodes_.push_back({0, first, next, 0, 0});
            labels_.push_back(label);
        }
        node.children = static_cast<uint32_t>(nodes_.size()) - node.first_child;
        nodes_[index] = node;
    }
    nodes_.shrink_to_fit();
}

uint32_t Trie::child(uint32_t parent, uint8_t byte) const {
    const Node& node = nodes_[parent];
    const uint32_t found = lower_bound(node, byte);
    return found < node.first_child + node.children && labels_[found] == byte ? found : kRoot;
}

std::optional<uint32_t> Trie::find(std::string_view bytes) const {
    uint32_t node = kRoot;
    for (const char byte : bytes)
        if ((node = child(node, byte)) == kRoot) return std::nullopt;
    return node;
}

}  // namespace structgen
