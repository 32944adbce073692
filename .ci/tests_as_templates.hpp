/// For the linter alone: each test becomes a template, so that its code is checked and what it calls is not
/// instantiated.
#pragma once

#include <doctest/doctest.h>

#undef TEST_CASE
#define TEST_CASE(...) template <int> void DOCTEST_ANONYMOUS(test_)()
