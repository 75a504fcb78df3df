"""The command must read what mmwrite writes, and mmread what the command writes."""
import os
import subprocess
import sys
import tempfile

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from scipy.io import mmread, mmwrite
from scipy.sparse import coo_matrix, issparse


def gamnum(line, status=0):
    with open("out.mtx", "w") as out:
        run = subprocess.run([sys.argv[1], *line.split()], stdout=out, stderr=subprocess.PIPE)
    assert run.returncode == status, (line, run.stderr)
    return run.stderr.decode()


def dense(matrix):
    return matrix.toarray() if issparse(matrix) else matrix


def read(name="out"):
    return dense(mmread(name + ".mtx"))


def assert_read_as_written(matrix, **options):
    mmwrite("B.mtx", matrix, **options)
    gamnum("solve I.mtx B.mtx")
    assert_allclose(read(), dense(matrix), rtol=1e-15)


def check_reading(x):
    mmwrite("I.mtx", np.eye(3))
    whole = np.round(5 * x).astype(int)
    counts = abs(whole).astype(np.uint32)
    for matrix in (x, x[:, :1], x + x.T, x - x.T, np.triu(x), 0 * x, whole, whole - whole.T,
                   counts, counts + counts.T):
        assert_read_as_written(matrix, precision=17, comment="two\nlines")
        assert_read_as_written(coo_matrix(matrix), precision=17)
    assert_read_as_written(x + x.T, symmetry="hermitian")
    assert_read_as_written(coo_matrix(1.0 * (x > 0)), field="pattern")
    assert_read_as_written(coo_matrix(1.0 * (x + x.T > 0)), field="pattern")
    assert_read_as_written(coo_matrix(([1, 2.5, 4], ([0, 0, 2], [1, 1, 0])), shape=(3, 3)))
    for value in (np.nan, np.inf, -np.inf):
        mmwrite("B.mtx", np.array([[1], [value], [2]]))
        assert "is not a finite number" in gamnum("solve I.mtx B.mtx", status=1)


def check_writing(a, flag):
    mmwrite("A.mtx", a)
    gamnum(f"chol A.mtx {flag}")
    assert_allclose(read(), np.linalg.cholesky(a))
    gamnum(f"eig A.mtx --out . {flag}")
    assert_allclose(a @ read("vectors"), read("vectors") * read().T)
    gamnum(f"qr A.mtx --out . {flag}")
    assert_allclose(read("q") @ read(), a)
    mmwrite("y.mtx", np.zeros((3, 1)))
    gamnum(f"solve A.mtx y.mtx {flag}")
    assert_array_equal(read(), np.zeros((3, 1)))

    mmwrite("X.mtx", np.ones((3, 1)))
    mmwrite("y.mtx", np.array([[1], [2], [6]]))
    gamnum(f"fit X.mtx y.mtx --out . {flag}")
    assert_allclose(np.vstack([read("beta"), read("se"), read("eta")]).T,
                    [[3, np.sqrt(7 / 3), 3, 3, 3]])
    mmwrite("y.mtx", np.array([[1, -1], [2, -1], [6, -1]]))
    gamnum(f"fit X.mtx y.mtx --family poisson --out . {flag}", status=1)
    assert_allclose(read("beta"), [[np.log(3), np.nan]])


with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    sample = np.random.default_rng(1).normal(size=(3, 3))
    check_reading(sample)
    check_writing(sample.T @ sample, "")
    check_writing(sample.T @ sample, "--triplets")
