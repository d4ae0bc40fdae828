// The Python face of the core. It checks every argument, takes the locks and releases the GIL.
#include <nanobind/nanobind.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "../cursor.hpp"
#include "arrays.hpp"
#include "loader.hpp"
#include "logits.hpp"
#include "values.hpp"

namespace nb = nanobind;
using namespace structgen;

namespace {

// Up to this many bytes are read sooner than the GIL could be handed over and taken back.
constexpr size_t kShortText = 256;

std::vector<int64_t> token_ids(const nb::tuple& values) {
    std::vector<int64_t> ids;
    for (const nb::handle value : values) ids.push_back(integer(value, "a token"));
    return ids;
}

// Runs `work` under the binding's lock. The GIL is kept only if the lock is free and the work `is_quick`,
// since taking it back from a busy thread costs milliseconds.
template <class Work, class IsQuick>
auto locked(Binding& binding, Work work, IsQuick is_quick) {
    if (const std::unique_lock lock(binding.mutex, std::try_to_lock); lock && is_quick()) return work();
    const nb::gil_scoped_release release;
    const std::scoped_lock lock(binding.mutex);
    return work();
}

template <class Work>
auto locked(Binding& binding, Work work, bool is_quick = true) {
    return locked(binding, work, [=] { return is_quick; });
}

void raise_error(const char* name, const std::exception& error) {
    PyErr_SetString(nb::module_::import_("structgen.errors").attr(name).ptr(), error.what());
}

void translate_errors(const std::exception_ptr& thrown, void*) {
    try {
        std::rethrow_exception(thrown);
    } catch (const GrammarError& error) {
        raise_error("GrammarError", error);
    } catch (const OptionError& error) {
        raise_error("OptionError", error);
    } catch (const LimitError& error) {
        const nb::object limits =
            nb::module_::import_("structgen.limits").attr("Limits")(nb::arg("matcher_work") = error.limit);
        const nb::object raised = limits.attr("exceeded")("matcher_work", error.what());
        PyErr_SetObject(raised.type().ptr(), raised.ptr());
    }
}

void define_vocabulary(nb::module_& module) {
    using Self = Shared<const Vocabulary>;
    const auto create = [](Self* self, const nb::tuple& pieces, const nb::tuple& ends,
                           const nb::tuple& controls) {
        std::vector<std::string_view> views;
        for (const nb::handle piece : pieces) {
            if (!nb::isinstance<nb::bytes>(piece))
                throw OptionError("the piece of token " + std::to_string(views.size()) +
                                  " must be bytes, not " + type_of(piece) + "; encode text as UTF-8");
            views.push_back(view(nb::borrow<nb::bytes>(piece)));
        }
        const std::vector<int64_t> end_tokens = token_ids(ends), control_tokens = token_ids(controls);
        const nb::gil_scoped_release release;
        new (self) Self{std::make_shared<const Vocabulary>(views, end_tokens, control_tokens)};
    };
    nb::class_<Self>(module, "Vocabulary")
        .def("__init__", create)
        .def("__len__", [](const Self& self) { return self.pointer->size(); })
        .def(
            "piece",
            [](const Self& self, nb::handle token) {
                return to_bytes(self.pointer->piece(self.pointer->checked(integer(token, "a token"))));
            },
            nb::arg("token").none())
        .def("end_tokens", [](const Self& self) { return self.pointer->end_tokens(); })
        .def("spell", [](const Self& self, const nb::bytes& text) { return self.pointer->spell(view(text)); })
        .def("starting_with", [](const Self& self, const nb::bytes& prefix) {
            const std::span<const Token> tokens = self.pointer->starting_with(view(prefix));
            return nb::bytes(tokens.data(), tokens.size_bytes());
        });
}

void define_program(nb::module_& module) {
    using Self = Shared<const Program>;
    nb::class_<Self>(module, "Program")
        .def("__init__",
             [](Self* self, nb::handle rules, nb::handle work_limit) {
                 new (self) Self{load_program(rules, integer(work_limit, "the limit"))};
             })
        .def_prop_ro(
            "is_empty",
            [](const Self& self) { return self.pointer->distance(self.pointer->start()) == kImpossible; })
        .def_prop_ro("has_terminals", [](const Self& self) { return !self.pointer->terminals().empty(); });

    nb::class_<Shared<Binding>>(module, "Binding")
        .def("__init__", [](Shared<Binding>* self, const Self& program,
                            const Shared<const Vocabulary>& vocabulary, size_t cache_bytes) {
            new (self)
                Shared<Binding>{std::make_shared<Binding>(program.pointer, vocabulary.pointer, cache_bytes)};
        });
}

void define_cursor(nb::module_& module) {
    nb::class_<Cursor>(module, "Cursor")
        .def("__init__",
             [](Cursor* self, const Shared<Binding>& binding) {
                 locked(*binding.pointer, [&] { new (self) Cursor(binding.pointer); });
             })
        .def("__init__",
             [](Cursor* self, const Cursor& other) {
                 locked(other.binding(), [&] { new (self) Cursor(other); });
             })
        .def(
            "fill_mask",
            [](Cursor& self, nb::handle out) {
                const MaskArray mask(out);
                locked(
                    self.binding(), [&] { self.fill_mask(mask.values()); },
                    [&] { return self.is_mask_known(); });
            },
            nb::arg("out").none())
        .def(
            "accept",
            [](Cursor& self, nb::handle token) {
                const int64_t id = integer(token, "a token");
                return locked(self.binding(), [&] { return self.accept(id); });
            },
            nb::arg("token").none())
        .def("accept_bytes",
             [](Cursor& self, const nb::bytes& data) {
                 const std::string_view bytes = view(data);
                 return locked(
                     self.binding(), [&] { return self.accept_bytes(bytes); }, bytes.size() <= kShortText);
             })
        .def("fitting",
             [](Cursor& self, const nb::bytes& data) {
                 const std::string_view bytes = view(data);
                 return locked(
                     self.binding(), [&] { return self.fitting(bytes); }, bytes.size() <= kShortText);
             })
        .def("reset", [](Cursor& self) { locked(self.binding(), [&] { self.reset(); }); })
        .def(
            "rollback",
            [](Cursor& self, nb::handle count) {
                const int64_t steps = integer(count, "the number of tokens");
                locked(self.binding(), [&] { self.rollback(steps); });
            },
            nb::arg("count").none())
        .def_prop_ro("is_complete",
                     [](Cursor& self) { return locked(self.binding(), [&] { return self.is_complete(); }); })
        .def("allowed_bytes",
             [](Cursor& self) {
                 return to_bytes(locked(self.binding(), [&] { return self.allowed_bytes(); }));
             })
        .def("forced_bytes",
             [](Cursor& self) {
                 return to_bytes(locked(self.binding(), [&] { return self.forced_bytes(); }));
             })
        .def("distance_to_end",
             [](Cursor& self) { return locked(self.binding(), [&] { return self.distance_to_end(); }); })
        .def("shortest_completion", [](Cursor& self) -> nb::object {
            const auto bytes = locked(self.binding(), [&] { return self.shortest_completion(); });
            return bytes ? nb::object(to_bytes(*bytes)) : nb::none();
        });
}

}  // namespace

NB_MODULE(_structgen_core, module) {
    nb::set_leak_warnings(false);  // Users' globals may outlive the module at exit.
    nb::register_exception_translator(translate_errors);
    define_vocabulary(module);
    define_program(module);
    define_cursor(module);
    define_logits(module);
}
