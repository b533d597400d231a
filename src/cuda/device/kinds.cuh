/* How the programs of a list job are handed to its loop. */
#pragma once

#include "program.cuh"

template <class M, class F, class C, class R> struct ItemKind {
    using Measure = M;
    using First = F;      /* it stores the carry */
    using Carried = C;    /* the second map, with the carry */
    using Recomputed = R; /* and without it */
};

template <class S, class R> struct GroupKind {
    using Settle = S;
    using Record = R;
};

template <class... Kinds> struct Alternatives {
    /* Calls `use` with the kind of that number. */
    template <class Use> static DEVICE void choose(int number, Use use) {
        int k = 0;
        (void)((++k == sizeof...(Kinds) || k - 1 == number ? (use(Kinds{}), true) : false) || ...);
    }
};
