/* The ceiling for any service on libmicrohttpd: it reads each body and does nothing. */
#include <microhttpd.h>
#include <netinet/in.h>
#include <stdio.h>
#include <unistd.h>

static enum MHD_Result answer(void *reply, struct MHD_Connection *connection, const char *path,
                              const char *method, const char *version, const char *data,
                              size_t *size, void **slot)
{
    (void)path, (void)method, (void)version, (void)data;
    if (*slot && *size == 0)
        return MHD_queue_response(connection, MHD_HTTP_OK, reply);
    *slot = connection;
    *size = 0;
    return MHD_YES;
}

int main(void)
{
    struct sockaddr_in address = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    struct MHD_Response *reply = MHD_create_response_from_buffer(2, "{}", MHD_RESPMEM_PERSISTENT);
    struct MHD_Daemon *daemon = MHD_start_daemon(
        MHD_USE_EPOLL_INTERNAL_THREAD, 0, NULL, NULL, answer, reply, MHD_OPTION_SOCK_ADDR, &address,
        MHD_OPTION_THREAD_POOL_SIZE, (unsigned)sysconf(_SC_NPROCESSORS_ONLN), MHD_OPTION_END);
    if (!daemon)
        return 1;
    printf("%d\n", MHD_get_daemon_info(daemon, MHD_DAEMON_INFO_BIND_PORT)->port);
    fflush(stdout);
    getchar(); /* Until the benchmark closes the pipe. */
    MHD_stop_daemon(daemon);
    return 0;
}
