// The caller's arrays, borrowed through the buffer protocol, so that numpy is not needed.
#pragma once

#include <nanobind/nanobind.h>

#include <span>
#include <string_view>

#include "../errors.hpp"

namespace structgen {

// One-dimensional and contiguous. It has to be writable unless `T` is const.
template <class T>
class BorrowedArray {
public:
    BorrowedArray(const BorrowedArray&) = delete;
    ~BorrowedArray() { PyBuffer_Release(&buffer_); }

    nanobind::handle object() const { return buffer_.obj; }

    std::span<T> values() const {
        return {static_cast<T*>(buffer_.buf), static_cast<size_t>(buffer_.len) / sizeof(T)};
    }

protected:
    // `formats` has the letters of Python's `struct` module that may stand for `T`.
    BorrowedArray(nanobind::handle array, std::string_view formats, const char* refusal) {
        const int flags = PyBUF_FORMAT | PyBUF_C_CONTIGUOUS | (std::is_const_v<T> ? 0 : PyBUF_WRITABLE);
        if (PyObject_GetBuffer(array.ptr(), &buffer_, flags) == 0) {
            const std::string_view format = buffer_.format ? buffer_.format : "";
            const bool is_of_type = format.size() == 1 && formats.find(format) != formats.npos;
            const bool is_aligned = reinterpret_cast<uintptr_t>(buffer_.buf) % alignof(T) == 0;
            if (buffer_.ndim == 1 && buffer_.itemsize == sizeof(T) && is_of_type && is_aligned) return;
            PyBuffer_Release(&buffer_);
        }
        PyErr_Clear();
        throw OptionError(refusal);
    }

private:
    Py_buffer buffer_;
};

struct MaskArray : BorrowedArray<uint32_t> {
    explicit MaskArray(nanobind::handle array)
        : BorrowedArray(array, "iIlL",
                        "a mask must be a writable, contiguous, one-dimensional int32 array; "
                        "make it with np.zeros((len(vocabulary) + 31) // 32, np.int32)") {}
};

struct LogitArray : BorrowedArray<const float> {
    explicit LogitArray(nanobind::handle array)
        : BorrowedArray(array, "f", "logits must be a contiguous, one-dimensional float32 array") {}
};

}  // namespace structgen
