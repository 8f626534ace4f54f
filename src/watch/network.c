/*
 * Hooks for connections. The library only says where each one leads and which code made it.
 * cli/watcher/connections.c decides whether it can have brought the job an input.
 */
#include "watch/report.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

struct endpoint {
    char host[64], port[24];
};

/* A socket in the file system has its inode for a port, since each process may spell its path in
 * another way. */
static bool describe_file(const struct sockaddr *address, socklen_t size, struct endpoint *out)
{
    const size_t start = offsetof(struct sockaddr_un, sun_path);
    char path[sizeof(struct sockaddr_un)] = "";
    struct stat status;
    if (size > start && size <= sizeof path)
        memcpy(path, (const char *)address + start, size - start);
    if (!*path || syscall(SYS_newfstatat, AT_FDCWD, path, &status, 0) != 0)
        return false;
    snprintf(out->host, sizeof out->host, "localhost");
    snprintf(out->port, sizeof out->port, "@%ju", (uintmax_t)status.st_ino);
    return true;
}

/* False unless it is an internet address or a file. */
static bool describe(const struct sockaddr *address, socklen_t size, struct endpoint *out)
{
    if (address && address->sa_family == AF_UNIX)
        return describe_file(address, size, out);
    return address && (address->sa_family == AF_INET || address->sa_family == AF_INET6) &&
           getnameinfo(address, size, out->host, sizeof out->host, out->port, sizeof out->port,
                       NI_NUMERICHOST | NI_NUMERICSERV) == 0;
}

static bool describe_own_end(int fd, struct endpoint *out)
{
    struct sockaddr_storage address = {0};
    socklen_t size = sizeof address;
    return getsockname(fd, (struct sockaddr *)&address, &size) == 0 &&
           describe((struct sockaddr *)&address, size, out);
}

/* Programs connect a datagram socket only to learn their own address. */
static bool is_stream(int fd)
{
    int type = 0;
    getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
    return type == SOCK_STREAM;
}

static void report_connection(int fd, const struct endpoint *peer, const void *caller)
{
    char text[PATH_MAX];
    struct endpoint own;
    Dl_info object;
    const bool is_local = describe_own_end(fd, &own) && strcmp(own.host, peer->host) == 0;
    const bool has_object = dladdr(caller, &object) && object.dli_fname && *object.dli_fname;
    const int size = snprintf(text, sizeof text, "%s %s %s %.255s", peer->host, peer->port,
                              is_local ? "local" : "remote",
                              basename(has_object ? object.dli_fname : program_invocation_name));
    python_list_callers(caller, text + size, sizeof text - (size_t)size);
    report_words(EVENT_CONNECT, text);
}

// NOLINTBEGIN(readability-*)

EXPORTED int connect(int fd, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    const int result = REAL(connect)(fd, address, size), saved = errno;
    struct endpoint peer;
    if ((result == 0 || saved != EFAULT) && describe(address.__sockaddr__, size, &peer) &&
        is_stream(fd))
        report_connection(fd, &peer, __builtin_return_address(0));
    errno = saved;
    return result;
}

EXPORTED int listen(int fd, int backlog)
{
    const int result = REAL(listen)(fd, backlog), saved = errno;
    struct endpoint own;
    if (result == 0 && describe_own_end(fd, &own))
        report_words(EVENT_LISTEN, own.port);
    errno = saved;
    return result;
}

EXPORTED int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                         struct addrinfo **found)
{
    const int result = REAL(getaddrinfo)(name, service, hints, found), saved = errno;
    for (const struct addrinfo *at = result == 0 && name ? *found : NULL; at; at = at->ai_next) {
        struct endpoint peer;
        char text[sizeof peer.host + NI_MAXHOST];
        if (describe(at->ai_addr, at->ai_addrlen, &peer) && strcmp(peer.host, name) != 0) {
            snprintf(text, sizeof text, "%s %s", peer.host, name);
            report_words(EVENT_RESOLVE, text);
        }
    }
    errno = saved;
    return result;
}

// NOLINTEND(readability-*)
