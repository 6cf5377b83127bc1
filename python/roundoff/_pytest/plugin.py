"""The entry point. Every pytest run loads it, so it imports the rest only when asked."""

import shlex

import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("roundoff").addoption(
        "--roundoff",
        action="store_true",
        help="judge each failing torch.testing.assert_close as rounding, imprecise or bug",
    )
    parser.getgroup("roundoff").addoption(
        "--roundoff-options",
        default="",
        metavar="WORDS",
        help="more options of `roundoff run` for the tests of roundoff.catalog_tests, such as '--seed 3'",
    )


def pytest_configure(config: pytest.Config) -> None:
    if words := config.getoption("roundoff_options"):
        from roundoff._pytest import catalog

        catalog.further_options[:] = shlex.split(words)
    if config.getoption("roundoff"):
        from roundoff._pytest.existing_suite import ExistingSuite
        from roundoff._pytest.summary import Summary

        config.pluginmanager.register(ExistingSuite(), "roundoff-existing-suite")
        config.pluginmanager.register(Summary(), "roundoff-summary")
