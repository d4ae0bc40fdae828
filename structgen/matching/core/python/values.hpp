// Python's values as the core's, for all parts of the module.
#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "../errors.hpp"

namespace structgen {

// A Python object that shares ownership of a `T`.
template <class T>
struct Shared {
    std::shared_ptr<T> pointer;
};

inline std::string type_of(nanobind::handle value) {
    return nanobind::type_name(value.type()).c_str();
}

inline int64_t integer(nanobind::handle value, const char* what) {
    const Py_ssize_t number = PyNumber_AsSsize_t(value.ptr(), nullptr);
    if (number != -1 || !PyErr_Occurred()) return number;
    PyErr_Clear();
    throw OptionError(std::string(what) + " must be an integer, not " + type_of(value));
}

inline std::string_view view(const nanobind::bytes& bytes) {
    return {bytes.c_str(), bytes.size()};
}

inline nanobind::bytes to_bytes(std::string_view bytes) {
    return nanobind::bytes(bytes.data(), bytes.size());
}

}  // namespace structgen
