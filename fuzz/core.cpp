// A libFuzzer target for the core. The input describes a grammar, a vocabulary and a series of calls.
// Besides what the sanitizers find, it checks that the shortcuts behind masks agree with plain stepping.
#include <fuzzer/FuzzedDataProvider.h>

#include <cstdio>

#include "estimator.hpp"

using namespace structgen;

#define REQUIRE(condition) \
    if (!(condition)) std::fprintf(stderr, "line %d: %s\n", __LINE__, #condition), std::abort()

namespace {

// A small alphabet, so that grammars and tokens often meet.
constexpr char32_t kAlphabet[] = U"abcd \"é€ℵ😀";
constexpr uint32_t kEdges[] = {0,      ' ',    '"',     '#',      'a',       'b',    'c',
                               'd',    0x7F,   0x80,    0xE9,     0x800,     0x20AC, 0xD7FF,
                               0xE000, 0xFFFF, 0x1F600, 0x10FFFF, 0xFFFFFFFF};
constexpr uint32_t kCounts[] = {0, 1, 2, 3, 5, 40, 1000000000, kUnbounded};
constexpr size_t kRules = 4;
constexpr uint64_t kWorkLimit = 100000;

class Input : public FuzzedDataProvider {
public:
    using FuzzedDataProvider::FuzzedDataProvider;

    size_t below(size_t bound) { return ConsumeIntegralInRange<size_t>(0, bound - 1); }

    std::u32string word() {
        std::u32string characters(below(4), 0);
        for (char32_t& character : characters) character = kAlphabet[below(std::size(kAlphabet) - 1)];
        return characters;
    }

    std::string text() {
        std::string bytes;
        for (const char32_t character : word()) bytes += encode(character);
        return bytes;
    }

    std::vector<Range> ranges() {
        std::vector<Range> ranges(1 + below(3));
        for (Range& range : ranges) range = {PickValueInArray(kEdges), PickValueInArray(kEdges)};
        return ranges;
    }
};

void write(Input& input, Builder& builder, std::span<const Slot> rules, Slot slot, int depth) {
    const auto child = [&](Slot inner) { write(input, builder, rules, inner, depth + 1); };
    switch (input.below(depth < 5 ? 10 : 3)) {
        case 0:
            return builder.literal(slot, input.text());
        case 1:
            return builder.character(slot, builder.new_class(input.ranges()));
        case 2:
            return builder.call(slot, rules[input.below(rules.size())].address);
        case 3:
        case 4:
            child(builder.split_last(slot));
            return child(slot);
        case 5: {
            const size_t options = input.below(4);
            const Slot first = builder.choice(slot, options);
            for (Address index = 0; index < options; ++index) child({first.address + index, first.next});
            return;
        }
        case 6: {
            const uint32_t minimum = std::min(input.PickValueInArray(kCounts), kUnbounded - 1);
            return child(builder.repeat(slot, minimum, input.PickValueInArray(kCounts)));
        }
        case 7: {
            const std::u32string words[] = {input.word(), input.word(), input.word()};
            std::vector<Range> plain = input.ranges();
            for (Range& range : plain) range.first = std::max<uint32_t>(range.first, '#');
            Slot other = builder.unlisted(slot, words, builder.new_class(plain));
            child(builder.split_last(other));
            return builder.literal(other, " ");
        }
        case 8: {
            const auto solid_rule = [&] {
                Slot rule = builder.new_rule();
                child(builder.split_last(rule));
                builder.literal(rule, encode(kAlphabet[input.below(4)]));
                return rule.address;
            };
            const auto members = [&] {
                std::vector<Member> some(input.below(3));
                for (Member& member : some) member = {solid_rule(), input.below(4)};
                return some;
            };
            MemberSet set{std::vector<Key>(input.below(5)), members(), solid_rule()};
            for (Key& key : set.keys) key = {members(), input.below(3) == 0, input.below(4)};
            set.minimum = static_cast<uint32_t>(input.below(4));
            set.maximum = input.PickValueInArray(kCounts);
            set.conditions = input.below(4);
            return builder.unordered(slot, std::move(set));
        }
        default: {
            const auto first = static_cast<uint32_t>(input.below(40));
            return builder.token(slot, {"", {{first, first + input.below(3)}}, input.ConsumeBool()});
        }
    }
}

std::shared_ptr<Program> make_program(Input& input) {
    Builder builder(kWorkLimit);
    std::vector<Slot> rules;
    while (rules.size() < kRules) rules.push_back(builder.new_rule());
    for (const Slot& rule : rules) write(input, builder, rules, rule, 0);
    return builder.finish(rules[0].address);
}

// Token 0 ends a text and token 1 is a control token. The input adds to pieces that are always there.
std::shared_ptr<Vocabulary> make_vocabulary(Input& input) {
    std::vector<std::string> pieces{"",      "ab",   "aaaaaaa",  "abcdabcd", "    ",
                                    "ab\" ", "\xFF", "\xE2\x82", "\xAC\""};
    for (const char32_t first : std::u32string_view(kAlphabet)) {
        for (const char byte : encode(first)) pieces.emplace_back(1, byte);
        for (const char32_t second : std::u32string_view(U"ab\"é"))
            pieces.push_back(encode(first) + encode(second));
    }
    for (size_t extra = input.below(12); extra--;) {
        const std::string piece = input.text() + input.text() + input.ConsumeBytesAsString(input.below(2));
        pieces.push_back(piece.substr(std::min(input.below(2), piece.size())));
    }
    return std::make_shared<Vocabulary>(std::vector<std::string_view>(pieces.begin(), pieces.end()),
                                        std::vector<int64_t>{0}, std::vector<int64_t>{1});
}

TokenSet mask_of(Cursor& cursor) {
    TokenSet mask(cursor.binding().vocabulary->words());
    cursor.fill_mask(mask);
    return mask;
}

std::vector<Token> check_mask(Cursor& cursor) {
    const TokenSet mask = mask_of(cursor);
    std::vector<Token> allowed;
    for (Token token = 0; token < cursor.binding().vocabulary->size(); ++token) {
        REQUIRE(Cursor(cursor).accept(token) == contains(mask, token));
        if (contains(mask, token)) allowed.push_back(token);
    }
    return allowed;
}

void check_completion(Cursor& cursor) {
    const Program& program = *cursor.binding().program;
    const std::optional<std::string> ending = cursor.shortest_completion();
    REQUIRE(ending || !program.terminals().empty() || program.distance(program.start()) == kImpossible);
    if (!ending || ending->size() > 200) return;
    const std::string forced = cursor.forced_bytes();
    REQUIRE(ending->starts_with(forced));
    Cursor ahead(cursor);
    REQUIRE(ahead.accept_bytes(*ending) && ahead.is_complete());
    if (!program.terminals().empty()) return;
    REQUIRE(cursor.distance_to_end() == ending->size());
    for (const char byte : cursor.allowed_bytes().substr(0, 4)) {
        Cursor detour(cursor);
        REQUIRE(detour.accept_bytes({&byte, 1}));
        const std::string other = byte + detour.shortest_completion().value();
        // Completions avoid NUL where they can, as no token spells it.
        REQUIRE(other.size() >= ending->size() || other.find('\0') != other.npos);
    }
}

void check_greedy_step(Input& input, const Cursor& cursor, const std::vector<Token>& allowed) {
    std::vector<float> logits(cursor.binding().vocabulary->size());
    const size_t seed = input.below(251);
    for (size_t token = 0; token < logits.size(); ++token) logits[token] = float(token * seed % 251);
    Cursor ahead(cursor);
    const std::optional<GreedyStep> step = step_greedily(ahead, logits);
    if (!step) return;
    REQUIRE(!allowed.empty());
    REQUIRE(step->ranking.best()[0].token ==
            *std::ranges::max_element(allowed, {}, [&](Token token) { return logits[token]; }));
    REQUIRE(step->ranking.mass >= 0 && step->ranking.mass <= 1);
    REQUIRE(!step->goes_on || ahead.forced_bytes().empty());
}

// Whichever branches are evaluated, the frontier spells what has been read.
void check_estimate(Input& input, const std::shared_ptr<const Vocabulary>& vocabulary) {
    const std::vector<float> logits(vocabulary->size());
    const std::string text = input.text() + input.text();
    Branch root;
    Branch* branch = &root;
    for (const Token token : vocabulary->spell(text).value_or(std::vector<Token>())) {
        if (input.below(4)) branch->set_logits(logits, nullptr);
        branch = branch->child(token).get();
    }
    Estimator estimator(vocabulary, [&](std::string_view chunk) {
        const std::optional<std::vector<Token>> tokens = vocabulary->spell(chunk);
        return tokens ? tokens->front() : 0;
    });
    const Estimate found = estimator.estimate(root, text, input.ConsumeBool());
    std::string read;
    for (const Token token : found.frontier) read += vocabulary->piece(token);
    REQUIRE(found.known >= 0 && (found.open == 0 || read == text.substr(0, found.read)));
}

void exercise(Input& input) {
    const std::shared_ptr<Program> program = make_program(input);
    const size_t cache_bytes = input.PickValueInArray<size_t>({1 << 20, 1 << 20, 1 << 20, 10000, 0});
    Cursor cursor(std::make_shared<Binding>(program, make_vocabulary(input), cache_bytes));
    std::vector<TokenSet> earlier_masks;
    for (int step = 0; step < 12; ++step) {
        const std::vector<Token> allowed = check_mask(cursor);
        check_completion(cursor);
        check_greedy_step(input, cursor, allowed);
        const TokenSet mask = mask_of(cursor);
        const size_t action = input.below(8);
        if (action == 7 && !earlier_masks.empty()) {
            const size_t kept = input.below(earlier_masks.size());
            cursor.rollback(static_cast<int64_t>(earlier_masks.size() - kept));
            REQUIRE(mask_of(cursor) == earlier_masks[kept]);
            earlier_masks.resize(kept);
        } else if (action == 6) {
            if (cursor.accept_bytes(input.text())) earlier_masks.push_back(mask);
        } else if (action == 5) {
            if (cursor.accept(input.ConsumeIntegral<int8_t>())) earlier_masks.push_back(mask);
        } else if (!allowed.empty()) {
            cursor.accept(allowed[allowed.size() - 1 - input.below(allowed.size())]);
            earlier_masks.push_back(mask);
        }
    }
    check_estimate(input, cursor.binding().vocabulary);
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
    Input input(data, size);
    try {
        exercise(input);
    } catch (const GrammarError&) {
    } catch (const OptionError&) {
    } catch (const LimitError&) {
    }
    return 0;
}
