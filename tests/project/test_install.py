"""Installs opweld as users do, away from the checkout."""

import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from support import ROOT

ENVIRONMENT = {key: value for key, value in os.environ.items() if key != "PYTHONPATH"}


def run(*command, cwd=None, **environment):
    done = subprocess.run(
        command, cwd=cwd, env={**ENVIRONMENT, **environment}, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a commit, with nothing that was built in it."""
    folder = tmp_path_factory.mktemp("repository")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    git = ["git", "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "test"]):
        run(*git, *arguments, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def distributions(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    run(sys.executable, "-m", "build", "--outdir", folder, repository)
    return {path.suffix: path for path in folder.iterdir()}


def test_the_wheel_serves_any_later_python_and_has_type_stubs(distributions):
    assert "cp311-abi3" in distributions[".whl"].name
    names = set(zipfile.ZipFile(distributions[".whl"]).namelist())
    assert {"opweld/py.typed", "opweld/ops.pyi", "opweld/_core.pyi"} <= names
    assert not any(name.endswith((".c", ".h", ".a")) for name in names)


@pytest.mark.parametrize("source", ["wheel", "sdist", "git"])
def test_a_new_environment(source, distributions, repository, tmp_path):
    wanted = {
        "wheel": distributions[".whl"],
        "sdist": distributions[".gz"],
        "git": f"git+{repository.as_uri()}",
    }
    run(sys.executable, "-m", "venv", tmp_path / "env")
    python, graph = tmp_path / "env/bin/python", ROOT / "tests/graphs/lamb_apply_step"
    run(python, "-m", "pip", "install", "--no-cache-dir", wanted[source])
    results = ["--inputs", f"{graph}.npz", "--expect", f"{graph}.npz", "--output", "out.npz"]
    run(tmp_path / "env/bin/opweld", "run", f"{graph}.air", *results, cwd=tmp_path)
    assert (tmp_path / "out.npz").exists()

    # PyTorch is borrowed from this environment, since it is gigabytes to install.
    code = f"""
import sys; sys.path.append({sysconfig.get_path("purelib")!r})
import opweld, torch
assert opweld.__file__.startswith({str(tmp_path)!r})
w = torch.nn.Parameter(torch.tensor([3.0, 4.0]))
w.grad = torch.tensor([1.0, -2.0])
opweld.torch.Lamb([w], lr=0.1, max_grad_norm=None).step()
print(*w.tolist())
"""
    weights = [float(each) for each in run(python, "-c", code, cwd=tmp_path).split()]
    assert weights == pytest.approx([2.6342363, 4.340906])


@pytest.fixture(scope="module")
def prefix(repository, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prefix")
    run("cmake", "-S", repository, "-B", folder / "build", "-DCMAKE_INSTALL_LIBDIR=lib")
    run("cmake", "--build", folder / "build", "--parallel", str(os.cpu_count()))
    run("cmake", "--install", folder / "build", "--prefix", folder)
    shutil.rmtree(folder / "build")
    return folder


EXAMPLE = ROOT / "examples/custom_operator.c"


def test_the_libraries_export_only_their_own_names(prefix):
    for library, flag in [("libopweld.so", "--dynamic"), ("libopweld.a", "--extern-only")]:
        listed = run(
            "nm", flag, "--defined-only", "--just-symbols", prefix / "lib" / library
        ).split()
        assert "ow_op_call" in listed
        assert [name for name in listed if not name.startswith("ow_")] == []


@pytest.mark.parametrize("target", ["opweld::opweld", "opweld::static"])
def test_find_package(target, prefix, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 4.4)
project(user C)
find_package(opweld 0.1 REQUIRED)
add_executable(user "{EXAMPLE}")
target_link_libraries(user PRIVATE {target})
""")
    run("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
    run("cmake", "--build", tmp_path)
    assert run(tmp_path / "user") == "1 10 35\n"


@pytest.mark.parametrize("static", [False, True])
def test_pkg_config(static, prefix, tmp_path):
    options = ["--cflags", "--libs", *["--static"] * static]
    flags = run("pkg-config", *options, "opweld", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
    flags = flags.replace("-lopweld", "-l:libopweld.a") if static else flags
    run("cc", EXAMPLE, "-o", tmp_path / "user", *flags.split())
    assert (
        run(tmp_path / "user", LD_LIBRARY_PATH="" if static else str(prefix / "lib")) == "1 10 35\n"
    )


def test_each_header_compiles_alone_as_c_and_as_cpp(prefix, tmp_path):
    strict = ["-Wall", "-Wextra", "-Wpedantic", "-Werror", f"-I{prefix}/include"]
    headers = sorted((prefix / "include/opweld").iterdir())
    run("cc", "-std=c11", "-fsyntax-only", *strict, "-xc", *headers)
    run("g++", "-std=c++11", "-fsyntax-only", *strict, "-xc++", *headers)
    source = tmp_path / "user.cpp"
    source.write_text('#include <opweld/opweld.h>\nint main() { return !ow_op_find("Add"); }\n')
    run("g++", *strict, source, "-o", tmp_path / "user", f"-L{prefix}/lib", "-lopweld")
    run(tmp_path / "user", LD_LIBRARY_PATH=str(prefix / "lib"))
