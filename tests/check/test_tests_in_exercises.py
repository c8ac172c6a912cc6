"""Each test that an exercise defines is called once, by the exercise or else by coimport."""

import pytest

from helpers.native import check, package

HEAD = """import abc, functools, unittest
def fail(): raise ValueError('was called')
class Wrapper:
 def __init__(self, function): self.function = function
 def __call__(self): self.function()
"""
BASE = "class TestOne:\n act = int\n def test_it(self): type(self).act()\n"
STATIC = "class {}:\n @staticmethod\n def test_it(): {}\n"
UNCALLED = {
    "inherited": "class Shared:\n def test_it(self): fail()\nclass TestOne(Shared): pass",
    "mixed-in": "class Shared:\n def test_it(self): fail()\nclass One(Shared, unittest.TestCase): pass",
    "metaclass": "class TestOne(abc.ABC):\n def test_it(self): fail()",
    "static": STATIC.format("TestOne", "fail()"),
    "class": "class TestOne:\n @classmethod\n def test_it(cls): fail()",
    "nested": "class TestOne:\n class TestTwo:\n  def test_it(self): fail()",
    "runTest": "class One(unittest.TestCase):\n def runTest(self): fail()",
    "called-on-its-base": BASE + "class TestTwo(TestOne): act = fail\nTestOne().test_it()",
    "namesake-of-a-method": BASE + "def test_it(): fail()\nTestOne().test_it()",
    "static-namesake": STATIC.format("TestOne", "pass") + STATIC.format("TestTwo", "fail()") + "TestOne.test_it()",
    "decorated": "@functools.lru_cache\ndef test_it(): fail()",
    "decorated-method": "class TestOne:\n @functools.lru_cache\n def test_it(self): fail()",
    "of-another-module": "def test_it(): fail()\ntest_it.__module__ = 'other'",
}


def run(folder, source):
    return check(package(folder, "alpha"), exercises={"alpha": HEAD + source})


@pytest.mark.parametrize("source", UNCALLED.values(), ids=UNCALLED)
def test_a_test_that_the_exercise_did_not_call_is_called(tmp_path, source):
    ran = run(tmp_path, source)
    assert (ran.code, ran.first["observations"][0]["detail"]) == (1, "ValueError: was called"), ran.text


def test_none_is_called_twice(tmp_path):
    source = """once = {1, 2, 3, 4, 5, 6}.remove
def test_function(): once(1)
@Wrapper
def test_wrapped(): once(2)
class One(unittest.TestCase):
 number = 3
 def test_method(self): once(self.number)
class Two(One): number = 4
class TestThree:
 @staticmethod
 def test_static(): once(5)
 @classmethod
 def test_class(cls): once(6)
test_function(), test_wrapped(), TestThree.test_static(), TestThree.test_class()
unittest.main()
"""
    ran = run(tmp_path, source)
    assert ran.code == 0, ran.text


def test_a_test_that_its_decorator_hides_is_not_passed_over(tmp_path):
    ran = run(tmp_path, "@Wrapper\ndef test_it(): fail()")
    assert (ran.code, "test_it" in ran.text) == (3, True), ran.text


@pytest.mark.parametrize("ending", ["", "unittest.main(exit=False)"])
def test_a_test_that_was_to_fail_must_not_pass(tmp_path, ending):
    source = "class One(unittest.TestCase):\n @unittest.expectedFailure\n def test_it(self): pass\n"
    ran = run(tmp_path, source + ending)
    assert (ran.code, "test_it" in ran.text) == (1, True), ran.text
