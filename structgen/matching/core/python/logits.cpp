#include "logits.hpp"

#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/vector.h>

#include "../estimator.hpp"
#include "arrays.hpp"
#include "values.hpp"

namespace nb = nanobind;

namespace structgen {

namespace {

void define_ranking(nb::module_& module) {
    nb::class_<Ranking>(module, "Ranking")
        .def_ro("mass", &Ranking::mass)
        .def_prop_ro("best", [](const Ranking& self) { return self.best()[0].token; })
        .def("shares",
             [](const Ranking& self) {
                 nb::dict shares;
                 for (const auto& [token, share] : self.best()) shares[nb::int_(token)] = nb::float_(share);
                 return shares;
             })
        .def("share_of", [](const Ranking& self, const nb::bytes& text, size_t start, size_t end,
                            const Shared<const Vocabulary>& vocabulary) {
            return self.share_of(view(text).substr(0, end).substr(start), *vocabulary.pointer);
        });

    module.def("rank", [](nb::handle allowed, nb::handle row) {
        const MaskArray mask(allowed);
        const LogitArray logits(row);
        if (32 * mask.values().size() < logits.values().size())
            throw OptionError("the mask must have a bit for each logit");
        return rank(mask.values(), logits.values());
    });

    // `rows` has a row number of the matrix `logits` for each cursor.
    module.def("step_greedily",
               [](const std::vector<Cursor*>& cursors, nb::handle logits, const std::vector<size_t>& rows) {
                   const LogitArray matrix(logits);
                   if (cursors.size() != rows.size() || std::ranges::count(cursors, nullptr))
                       throw OptionError("each row of logits needs one cursor");
                   std::vector<std::pair<std::optional<Ranking>, bool>> found(cursors.size());
                   const nb::gil_scoped_release release;
                   for (size_t index = 0; index < cursors.size(); ++index) {
                       const size_t size = cursors[index]->binding().vocabulary->size();
                       if (!size || rows[index] >= matrix.values().size() / size)
                           throw OptionError("there are too few logits");
                       if (const auto step = step_greedily(*cursors[index],
                                                           matrix.values().subspan(rows[index] * size, size)))
                           found[index] = {step->ranking, step->goes_on};
                   }
                   return found;
               });
}

// A branch keeps Python's arrays, and an estimator calls Python, so neither ever releases the GIL.
void define_branch(nb::module_& module) {
    using Self = Shared<Branch>;
    nb::class_<Self>(module, "Branch")
        .def("__init__", [](Self* self) { new (self) Self{std::make_shared<Branch>()}; })
        .def_prop_rw(
            "logits",
            [](const Self& self) -> nb::object {
                const auto* array = static_cast<const LogitArray*>(self.pointer->owner());
                return array ? nb::borrow(array->object()) : nb::none();
            },
            [](Self& self, nb::handle logits) {
                const auto array = std::make_shared<const LogitArray>(logits);
                self.pointer->set_logits(array->values(), array);
            })
        .def("at",
             [](Self self, const nb::iterable& path) {
                 for (const nb::handle token : path)
                     self.pointer =
                         std::shared_ptr(self.pointer->child(static_cast<Token>(integer(token, "a token"))));
                 return self;
             })
        .def("probability",
             [](const Self& self, nb::handle token) {
                 return self.pointer->probability(integer(token, "a token"));
             })
        .def("mass",
             [](const Self& self, const nb::ndarray<const int64_t, nb::ndim<1>, nb::device::cpu>& tokens) {
                 double mass = 0;
                 for (size_t index = 0; index < tokens.size(); ++index)
                     mass += self.pointer->probability(tokens(index));
                 return mass;
             });
}

void define_estimator(nb::module_& module) {
    nb::class_<Estimator>(module, "Estimator")
        .def("__init__",
             [](Estimator* self, const Shared<const Vocabulary>& vocabulary, const nb::callable& spell) {
                 new (self) Estimator(vocabulary.pointer, [spell](std::string_view chunk) {
                     return nb::cast<Token>(spell(to_bytes(chunk))[0]);
                 });
             })
        .def("estimate",
             [](Estimator& self, const Shared<Branch>& root, const nb::bytes& text, bool is_number) {
                 const Estimate found = self.estimate(*root.pointer, view(text), is_number);
                 return nb::make_tuple(found.known, found.open, found.frontier,
                                       to_bytes(view(text).substr(found.read)));
             })
        .def("estimate_all", [](Estimator& self, const Shared<Branch>& root, const nb::bytes& lead,
                                const std::vector<std::pair<nb::bytes, bool>>& texts) {
            std::vector<std::pair<std::string_view, bool>> views;
            for (const auto& [text, is_number] : texts) views.emplace_back(view(text), is_number);
            const Estimates all = self.estimate_all(*root.pointer, view(lead), views);
            return nb::make_tuple(all.known, all.open, all.groups, all.unread);
        });
}

}  // namespace

void define_logits(nb::module_& module) {
    define_ranking(module);
    define_branch(module);
    define_estimator(module);
}

}  // namespace structgen
