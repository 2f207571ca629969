"""Commands of the manual that cannot run inside a test, each with the test that covers it."""

INSTALL = "tests/setup/test_install.py::test_an_installed_copy_does_the_main_job"

EXEMPT = {
    r"(\S*/)?pip install .*": INSTALL,
    r"python3? -m venv .*": INSTALL,
    r"(\.|source) \S*/activate": INSTALL,
    r"make demo": "tests/docs/test_pages.py::test_the_commands_of_make_demo_run",
    r"make (test|test-all|lint)|\.ci/run": "tests/docs/test_pages.py::test_ci_runs_make_lint_and_make_test",
    r"make benchmarks|(\S*/)?python -m benchmarks.*": "tests/measure/test_recorded.py",
}
