// Every live parse of a text at once, in polynomial space.
//
// A parse is an item: a place in the program, and a frame that says where to go when its rule ends.
// All calls of one rule at one place in the text share a frame, as in an Earley or GLL parser, so an
// ambiguous grammar merges its stacks instead of multiplying them. Frames are numbered by their
// content, so that equal situations are recognised wherever in the text they arise.
#pragma once

#include "tallies.hpp"

namespace structgen {

using Frame = uint32_t;

// Where the outermost rule returns to.
inline constexpr Frame kBottom = 0;

// A parse that waits for input. One at kReturnAddress says that the text is complete.
struct Item {
    Address address;
    Frame frame;
    uint32_t progress = 0;  // The offset in a literal, or the packed Partial of a character.
    uint32_t word = 0;      // The node in a word list's trie.

    auto operator<=>(const Item&) const = default;
    uint64_t hash(uint64_t seed) const { return mix(mix(seed, address, frame), progress, word); }
};

// A place to go on from. A frame is a set of these.
struct Link {
    Address address = 0;
    Frame frame = kBottom;
    // How often the kRepeat at `address` has been through its body, or the Tally of a set of members.
    uint32_t rounds = 0;

    auto operator<=>(const Link&) const = default;
    uint64_t hash(uint64_t seed) const { return mix(seed + rounds * 0xD6E8FEB86659FD93, address, frame); }
};

class Stacks {
public:
    Stacks(const Program& program, Budget& budget)
        : program_(program), budget_(budget), tallies_(program, budget) {}

    // One step: `begin`, then say what became of each parse, then `finish`.
    void begin();
    void keep(const Item& item) { items_.push_back(item); }
    void proceed(Address address, Frame frame) { pending_.push_back({address, frame}); }
    void proceed_in_word(Address free, Frame frame, uint32_t word);
    // Follows every parse up to its next input. The result is valid until the next `begin`.
    std::vector<Item>& finish();

    std::span<const Link> links(Frame frame) const { return frames_[frame]; }

    const Tallies& tallies() const { return tallies_; }

    // The fewest bytes that complete the text after a return to `frame`, and the link to take.
    Distance distance(Frame frame) const { return distances_[frame]; }
    const Link& nearest(Frame frame) const;

    // Copies the frames of `items` from `other`, and renumbers them there.
    void import(const Stacks& other, std::vector<Item>& items);

    size_t bytes() const;

private:
    // A frame of this step, which can still gain links. Its number has kOpen set.
    struct OpenFrame {
        uint32_t last_link = 0;
        Frame closed = kBottom;
        bool closing = false;
    };
    struct OpenLink {
        Link link;
        uint32_t previous;
    };
    static constexpr Frame kOpen = Frame{1} << 31;

    void follow(Link link);
    void call(Address rule, Link back);
    Frame close(Frame frame);
    Frame intern(std::vector<Link>& links);
    Distance distance(const Link& link) const;
    Distance distance_in_rule(const Link& link) const;

    const Program& program_;
    Budget& budget_;
    Tallies tallies_;
    Interner<Link> frames_;
    std::vector<Distance> distances_{0};

    std::vector<Item> items_;
    std::vector<Link> pending_, gathered_;
    ScratchMap<Link> seen_;
    std::vector<OpenFrame> open_frames_;
    std::vector<OpenLink> open_links_;
    std::vector<uint32_t> closing_;
};

}  // namespace structgen
