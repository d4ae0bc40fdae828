#include "loader.hpp"

#include <unordered_map>

#include "../errors.hpp"

namespace nb = nanobind;

namespace structgen {

namespace {

// The node classes and the names of their fields, which live as long as the interpreter.
struct Nodes {
    static nb::handle field(const char* name) { return PyUnicode_InternFromString(name); }
    nb::handle global(const char* name) const { return nb::getattr(module, name).release(); }

    nb::handle module = nb::module_::import_("structgen.gbnf.nodes").release();
    nb::handle root = global("ROOT"), literal = global("Literal"), char_class = global("CharClass"),
               token = global("Token"), reference = global("Reference"), sequence = global("Sequence"),
               choice = global("Choice"), repeat = global("Repeat"), unlisted = global("Unlisted"),
               unordered = global("Unordered");
    nb::handle text = field("text"), ranges = field("ranges"), name = field("name"), items = field("items"),
               options = field("options"), item = field("item"), minimum = field("minimum"),
               maximum = field("maximum");
};

const Nodes& nodes() {
    // Importing may let another thread in, which must not wait for a static's guard while it holds the GIL.
    static const Nodes* found = nullptr;
    if (!found) found = new Nodes;
    return *found;
}

std::string_view utf8(nb::handle text) {
    Py_ssize_t size = 0;
    const char* bytes = PyUnicode_AsUTF8AndSize(text.ptr(), &size);
    if (bytes) return {bytes, static_cast<size_t>(size)};
    PyErr_Clear();
    throw GrammarError(std::string("the grammar holds ") + nb::repr(text).c_str() +
                       ", which is not valid text; remove any lone surrogate");
}

// No text is four billion rounds long, so larger numbers need not be told apart.
uint32_t clamped(nb::handle number, uint32_t most = kUnbounded - 1) {
    const Py_ssize_t value = PyNumber_AsSsize_t(number.ptr(), nullptr);
    if (value == -1 && PyErr_Occurred()) throw nb::python_error();
    return static_cast<uint32_t>(std::clamp<int64_t>(value, 0, most));
}

uint32_t upper_bound(nb::handle maximum) {
    return maximum.is_none() ? kUnbounded : clamped(maximum, kUnbounded);
}

Conditions conditions(nb::handle bits) {
    const Conditions value = PyLong_AsUnsignedLongLong(bits.ptr());
    if (PyErr_Occurred()) throw nb::python_error();
    return value;
}

std::vector<Range> read_ranges(nb::handle pairs) {
    std::vector<Range> ranges;
    for (const nb::handle pair : nb::tuple(pairs)) ranges.emplace_back(clamped(pair[0]), clamped(pair[1]));
    return ranges;
}

class Loader {
public:
    Loader(nb::handle rules, uint64_t work_limit) : rules_(rules), builder_(work_limit) {}

    std::shared_ptr<Program> load() {
        const Address start = rule(nodes_.root);
        while (!tasks_.empty()) {
            const auto [node, slot] = std::move(tasks_.back());
            tasks_.pop_back();
            write(node, slot);
        }
        return builder_.finish(start);
    }

private:
    void schedule(nb::handle node, Slot slot) { tasks_.emplace_back(nb::borrow(node), slot); }

    Address rule(nb::handle name) {
        if (PyObject* known = PyDict_GetItem(addresses_.ptr(), name.ptr()))
            return nb::cast<Address>(nb::handle(known));
        const nb::object body = nb::steal(PyObject_GetItem(rules_.ptr(), name.ptr()));
        if (!body.is_valid()) {
            if (!PyErr_ExceptionMatches(PyExc_KeyError)) throw nb::python_error();
            PyErr_Clear();
            throw GrammarError("the rule " + std::string(utf8(name)) +
                               " is not defined; add it to the grammar");
        }
        const Slot slot = builder_.new_rule();
        addresses_[name] = slot.address;
        schedule(body, slot);
        return slot.address;
    }

    uint32_t characters(nb::handle node) {
        const auto [entry, is_new] = classes_.try_emplace(node.ptr(), nb::borrow(node), 0);
        if (is_new) entry->second.second = builder_.new_class(read_ranges(nb::getattr(node, nodes_.ranges)));
        return entry->second.second;
    }

    void write(nb::handle node, Slot slot) {
        const nb::handle kind = node.type();
        if (kind.is(nodes_.literal)) {
            builder_.literal(slot, utf8(nb::getattr(node, nodes_.text)));
        } else if (kind.is(nodes_.reference)) {
            builder_.call(slot, rule(nb::getattr(node, nodes_.name)));
        } else if (kind.is(nodes_.sequence)) {
            const nb::tuple items(nb::getattr(node, nodes_.items));
            if (items.size() == 0) return builder_.literal(slot, "");
            for (size_t index = items.size() - 1; index > 0; --index)
                schedule(items[index], builder_.split_last(slot));
            schedule(items[0], slot);
        } else if (kind.is(nodes_.choice)) {
            const nb::tuple options(nb::getattr(node, nodes_.options));
            Slot next_option = builder_.choice(slot, options.size());
            for (const nb::handle option : options)
                schedule(option, {next_option.address++, next_option.next});
        } else if (kind.is(nodes_.char_class)) {
            builder_.character(slot, characters(node));
        } else if (kind.is(nodes_.repeat)) {
            const uint32_t most = upper_bound(nb::getattr(node, nodes_.maximum));
            const uint32_t fewest = clamped(nb::getattr(node, nodes_.minimum));
            schedule(nb::getattr(node, nodes_.item), builder_.repeat(slot, fewest, most));
        } else if (kind.is(nodes_.unlisted)) {
            write_unlisted(node, slot);
        } else if (kind.is(nodes_.unordered)) {
            write_unordered(node, slot);
        } else if (kind.is(nodes_.token)) {
            write_token(node, slot);
        } else {
            throw GrammarError(
                std::string("a rule holds an object of type ") + nb::type_name(kind).c_str() +
                " instead of a grammar node; make grammars with compile() or Grammar.from_gbnf()");
        }
    }

    void write_unlisted(nb::handle node, Slot slot) {
        std::vector<std::u32string> words;
        for (const nb::handle word : nb::tuple(nb::getattr(node, "words"))) {
            const Py_ssize_t length = PyUnicode_GetLength(word.ptr());
            if (length < 0) throw nb::python_error();
            std::u32string& characters = words.emplace_back(length, 0);
            for (Py_ssize_t index = 0; index < length; ++index)
                characters[index] = PyUnicode_ReadChar(word.ptr(), index);
        }
        schedule(nb::getattr(node, "other"),
                 builder_.unlisted(slot, words, characters(nb::getattr(node, "plain"))));
    }

    Address nameless_rule(nb::handle body) {
        const Slot slot = builder_.new_rule();
        schedule(body, slot);
        return slot.address;
    }

    std::vector<Member> members(nb::handle nodes) {
        std::vector<Member> read;
        for (const nb::handle node : nb::tuple(nodes))
            read.push_back({nameless_rule(node.attr("body")), conditions(node.attr("meets"))});
        return read;
    }

    void write_unordered(nb::handle node, Slot slot) {
        MemberSet set;
        for (const nb::handle key : nb::tuple(nb::getattr(node, "keys")))
            set.keys.push_back({members(key.attr("members")), key.attr("required").is(Py_True),
                                conditions(key.attr("absence_meets"))});
        set.others = members(node.attr("others"));
        set.separator = nameless_rule(node.attr("separator"));
        set.minimum = clamped(node.attr("minimum"));
        set.maximum = upper_bound(node.attr("maximum"));
        set.conditions = conditions(node.attr("conditions"));
        builder_.unordered(slot, std::move(set));
    }

    void write_token(nb::handle node, Slot slot) {
        Terminal terminal;
        const nb::object token = nb::getattr(node, "token");
        terminal.negated = static_cast<bool>(nb::bool_(nb::getattr(node, "negated")));
        if (nb::isinstance<nb::str>(token))
            terminal.text = utf8(token);
        else if (nb::isinstance<nb::tuple>(token))
            terminal.ids = read_ranges(token);
        else
            terminal.ids = {{clamped(token), clamped(token)}};
        builder_.token(slot, std::move(terminal));
    }

    const Nodes& nodes_ = nodes();
    nb::handle rules_;
    Builder builder_;
    nb::dict addresses_;
    // Holding on to a node keeps its address from being used for another.
    std::unordered_map<PyObject*, std::pair<nb::object, uint32_t>> classes_;
    std::vector<std::pair<nb::object, Slot>> tasks_;
};

}  // namespace

std::shared_ptr<Program> load_program(nb::handle rules, uint64_t work_limit) {
    return Loader(rules, work_limit).load();
}

}  // namespace structgen
