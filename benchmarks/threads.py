"""Print how much faster each kind of work is on several threads than on one.

python benchmarks/threads.py          # 40,000 rows, on 1, 2, 4 ... threads, up to every core
python benchmarks/threads.py 200000
"""

import sys
from functools import partial

import joblib
from data import mixture, words
from timing import warm_time

from dualgap import SVC, SVR, GridSearchCV, LinearSVC, NystroemSVC


def cases(rows, n_jobs):
    narrow, wide = mixture(rows, 16), mixture(rows, 300, 10)
    model = SVC(C=10, n_jobs=n_jobs)
    yield "SVC, 16 features", partial(model.fit, *narrow)
    yield "SVC, 300 features, 10 classes", partial(model.fit, *wide)
    yield "its predictions", partial(model.predict, wide[0])
    yield "SVC, text", partial(model.fit, *words(rows // 4, 50_000))
    yield "SVR", partial(SVR(n_jobs=n_jobs).fit, *narrow)
    yield "LinearSVC, 10 classes", partial(LinearSVC(n_jobs=n_jobs).fit, *wide)
    yield "NystroemSVC", partial(NystroemSVC(random_state=0, n_jobs=n_jobs).fit, *narrow)
    search = GridSearchCV(SVC(), {"C": [1, 10], "gamma": [0.01, 0.1]}, n_jobs=n_jobs)
    yield "GridSearchCV", partial(search.fit, *mixture(rows // 4, 16))


def main(rows=40_000):
    cores, alone = joblib.cpu_count(), {}
    for n_jobs in sorted({cores, *(2**power for power in range(cores.bit_length()))}):
        print(f"n_jobs={n_jobs}")
        for name, work in cases(int(rows), n_jobs):
            seconds = warm_time(work)
            speed_up = alone.setdefault(name, seconds) / seconds
            print(f"{speed_up:8.2f}x {seconds:9.4f} s  {name}", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
