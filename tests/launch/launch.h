/* The groups of this program. Each gives its number of failures. */
#pragma once

int test_words(void);
int test_pickles(void);
int test_run(void);
