#include "launch/launch.h"

int main(void)
{
    return test_words() + test_pickles() + test_run();
}
