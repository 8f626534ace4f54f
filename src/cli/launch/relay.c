#include "cli/launch/relay.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>
#include <unistd.h>

/* The descriptors of the relay's process, which keeps only these and standard error. */
enum {
    SOURCE = 0,
    CONTROL = 1
};

enum {
    RESIZE_CHECK_MS = 1000,
    MOST_FLUSHED =
        1 << 20 /* more than a pipe holds, so a process that goes on writing is cut off */
};

static void copy_window_size(int terminal)
{
    struct winsize size;
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0)
        ioctl(terminal, TIOCSWINSZ, &size);
}

/* The real terminal translates line ends, so this one must not. */
static bool open_terminal(int ends[2])
{
    struct termios modes;
    if (tcgetattr(STDERR_FILENO, &modes) != 0 ||
        (ends[0] = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0)
        return false;
    if (unlockpt(ends[0]) != 0 ||
        (ends[1] = ioctl(ends[0], TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC)) < 0) {
        close(ends[0]);
        return false;
    }
    modes.c_oflag &= ~(tcflag_t)OPOST;
    tcsetattr(ends[1], TCSANOW, &modes);
    copy_window_size(ends[0]);
    return true;
}

/* False if the reader has gone, which the job must then learn too. Another error loses only this.
 */
static bool pass_on(struct bytes chunk)
{
    while (chunk.size > 0) {
        const ssize_t written = write(STDERR_FILENO, chunk.data, chunk.size);
        if (written >= 0)
            bytes_take(&chunk, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){STDERR_FILENO, POLLOUT, 0}, 1, -1);
        else
            return errno != EPIPE;
    }
    return true;
}

static void keep(struct relay *relay, struct bytes chunk)
{
    const size_t room = RELAY_KEPT - chunk.size;
    const size_t staying = relay->size < room ? relay->size : room;
    memmove(relay->kept, relay->kept + relay->size - staying, staying);
    memcpy(relay->kept + staying, chunk.data, chunk.size);
    relay->size = staying + chunk.size;
}

/* Passes on what is waiting. False once no more can come or go. */
static bool drain(struct relay *relay)
{
    char chunk[RELAY_KEPT];
    for (ssize_t total = 0, size; total < MOST_FLUSHED; total += size) {
        size = read(SOURCE, chunk, sizeof chunk);
        if (size <= 0)
            return size < 0 && errno == EAGAIN;
        keep(relay, (struct bytes){chunk, (size_t)size});
        if (!pass_on((struct bytes){chunk, (size_t)size}))
            return false;
    }
    return true;
}

/* The launcher asks for the tail by shutting its side of the socket, as its death also does. */
static void serve(struct relay *relay)
{
    const int timeout = isatty(STDERR_FILENO) ? RESIZE_CHECK_MS : -1;
    struct pollfd waits[] = {[SOURCE] = {SOURCE, POLLIN, 0}, [CONTROL] = {CONTROL, POLLIN, 0}};
    fcntl(SOURCE, F_SETFL, O_NONBLOCK);
    for (bool is_open = true; is_open;) {
        poll(waits, ARRAY_LEN(waits), timeout);
        if (timeout > 0)
            copy_window_size(SOURCE);
        is_open = drain(relay);
        if (waits[CONTROL].fd >= 0 && (waits[CONTROL].revents || !is_open)) {
            send(CONTROL, relay->kept, relay->size, MSG_NOSIGNAL);
            close(CONTROL);
            waits[CONTROL].fd = -1;
        }
    }
}

static bool is_one_place(int first, int second)
{
    struct stat a, b;
    return fstat(first, &a) == 0 && fstat(second, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void relay_open(struct relay *relay)
{
    int ends[2], sockets[2];
    *relay = (struct relay){.input = -1, .control = -1};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets) != 0)
        return;
    if (isatty(STDERR_FILENO) ? open_terminal(ends) : pipe2(ends, O_CLOEXEC) == 0) {
        const pid_t process = fork();
        if (process == 0) {
            setsid();
            dup2(ends[0], SOURCE);
            dup2(sockets[1], CONTROL);
            closefrom(STDERR_FILENO + 1);
            serve(relay);
            _exit(0);
        }
        close(ends[0]);
        relay->input = ends[1];
        relay->has_stdout = is_one_place(STDOUT_FILENO, STDERR_FILENO);
        if (process < 0)
            relay_detach(relay);
    }
    close(sockets[1]);
    relay->control = sockets[0];
}

void relay_attach(const struct relay *relay)
{
    if (relay->input < 0)
        return;
    dup2(relay->input, STDERR_FILENO);
    if (relay->has_stdout)
        dup2(relay->input, STDOUT_FILENO);
}

void relay_detach(struct relay *relay)
{
    if (relay->input >= 0)
        close(relay->input);
    relay->input = -1;
}

bool relay_flush(struct relay *relay, double seconds)
{
    if (relay->control < 0)
        return true;
    shutdown(relay->control, SHUT_WR);
    if (poll(&(struct pollfd){relay->control, POLLIN, 0}, 1, (int)(1000 * fmin(seconds, 60))) <= 0)
        return false;
    const ssize_t size = read(relay->control, relay->kept, sizeof relay->kept);
    relay->size = size > 0 ? (size_t)size : 0;
    close(relay->control);
    relay->control = -1;
    return true;
}

/* A line whose start is lost could hold the rest of a secret, which no rule would then know. */
struct bytes relay_tail(const struct relay *relay)
{
    struct bytes tail = {relay->kept, relay->size};
    size_t cut = 0;
    while (tail.size == RELAY_KEPT && cut < tail.size && tail.data[cut] != '\r' &&
           tail.data[cut] != '\n')
        cut++;
    bytes_take(&tail, cut);
    return tail;
}
