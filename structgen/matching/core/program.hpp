// A grammar as a graph of instructions, each of which names the one that follows it.
// A program never changes once it is built, so any number of threads may read it.
#pragma once

#include <memory>
#include <span>

#include "characters.hpp"
#include "member_set.hpp"

namespace structgen {

enum class Op : uint8_t {
    kReturn,
    kJump,
    kLiteral,    // `size` bytes of the program's text, from `operand` on.
    kClass,      // One character of class `operand`.
    kToken,      // One token of terminal `operand`.
    kChoice,     // Any of `size` instructions from `operand` on. `next` is the nearest to the end.
    kCall,       // The rule at `operand`.
    kRepeat,     // Counter `operand`.
    kUnlisted,   // Word list `operand`, at its start. `next` is the list's kFree.
    kFree,       // Word list `operand`, with any text.
    kMember,     // One of the members of set `operand` that may still come.
    kSeparator,  // After a member of set `operand`: its separator, or else `next`.
};

struct Instruction {
    Op op = Op::kChoice;
    Address next = 0;
    uint32_t operand = 0;
    uint32_t size = 0;
};

// Every rule ends at this address.
inline constexpr Address kReturnAddress = 0;

struct Counter {
    Address body;
    uint32_t minimum, maximum;
};

// A token by its text or, where that is empty, by ranges of ids.
struct Terminal {
    std::string text;
    std::vector<Range> ids;
    bool negated = false;
};

// Any text of `(plain | other)*` but the words in the trie at `root`.
struct WordList {
    uint32_t root;
    uint32_t plain;
    Address other;
};

// A node of a trie of words, by characters. Node 0 stands for having left the trie.
struct WordNode {
    uint32_t character = 0;
    uint32_t first_child = 0, next_sibling = 0;
    bool listed = false;
    // The fewest plain bytes that lead from here to an unlisted text, and their first character.
    uint32_t way_out = 0;
    Distance distance = 0;
};

class Program {
public:
    const Instruction& at(Address address) const { return code_[address]; }
    Address start() const { return start_; }
    uint64_t work_limit() const { return work_limit_; }
    const std::vector<Terminal>& terminals() const { return terminals_; }

    std::string_view text(const Instruction& literal) const {
        return {&text_[literal.operand], literal.size};
    }
    const Counter& counter(const Instruction& repeat) const { return counters_[repeat.operand]; }
    const WordList& word_list(const Instruction& unlisted) const { return word_lists_[unlisted.operand]; }
    const WordNode& word(uint32_t node) const { return words_[node]; }
    uint32_t word_child(uint32_t node, uint32_t character) const;
    const MemberSet& member_set(uint32_t index) const { return member_sets_[index]; }
    Plan plan(const MemberSet& set, const Written& written, uint32_t fewest, Budget& budget) const {
        return set.cheapest(written, fewest, distances_, budget);
    }

    // The class of a kClass, or the plain characters of a kFree.
    const CharClass& characters(const Instruction& instruction) const {
        return classes_[instruction.op == Op::kClass ? instruction.operand : word_list(instruction).plain];
    }

    // The fewest bytes from `address` to the end of its rule.
    Distance distance(Address address) const { return distances_[address]; }
    Distance distance_after_rounds(const Instruction& repeat, uint32_t rounds) const;
    Distance distance_in_word(const Instruction& free, uint32_t node) const;

private:
    friend class Builder;
    void measure();
    Distance evaluate(const Instruction& instruction, Budget& budget) const;

    std::vector<Instruction> code_;
    std::vector<Distance> distances_;
    std::string text_;
    std::vector<CharClass> classes_;
    std::vector<Counter> counters_;
    std::vector<Terminal> terminals_;
    std::vector<WordList> word_lists_;
    std::vector<WordNode> words_;
    std::vector<MemberSet> member_sets_;
    Address start_ = kReturnAddress;
    uint64_t work_limit_ = 0;
};

// The place of an expression that has yet to be written, and where it continues.
struct Slot {
    Address address, next;
};

// Fills slots in any order, so that its caller needs no recursion. An unfilled slot matches nothing.
class Builder {
public:
    explicit Builder(uint64_t work_limit);

    Slot new_rule() { return {reserve(1), kReturnAddress}; }
    uint32_t new_class(std::vector<Range> ranges);

    void literal(Slot slot, std::string_view text);
    void character(Slot slot, uint32_t characters);
    void token(Slot slot, Terminal terminal);
    void call(Slot slot, Address rule);

    // For a sequence: returns a slot for its last item, and leaves `slot` for those before it.
    Slot split_last(Slot& slot);
    // Returns the first option's slot. The others follow it, address by address.
    Slot choice(Slot slot, size_t options);
    // These return the slot of the repeated item, and that of `other`.
    Slot repeat(Slot slot, uint32_t minimum, uint32_t maximum);
    Slot unlisted(Slot slot, std::span<const std::u32string> words, uint32_t plain);
    // The separator and the members' bodies are rules from `new_rule`, none of which matches the empty text.
    void unordered(Slot slot, MemberSet set);

    std::shared_ptr<Program> finish(Address start);

private:
    Address reserve(size_t count);
    void charge(size_t steps);
    void jump(Address from, Address to) { program_->code_[from] = {Op::kJump, to}; }
    uint32_t build_trie(std::span<const std::u32string> words, const CharClass& plain);

    std::shared_ptr<Program> program_;
    uint64_t work_ = 0;
};

}  // namespace structgen
