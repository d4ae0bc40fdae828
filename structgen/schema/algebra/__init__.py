"""Operations on shapes: intersection, complement, emptiness, and the order in which members are written."""
