/* The calls of support/service.h. One libcurl multi handle carries them all, with no threads. */
#include "support/service.h"

#include "base/clock.h"
#include "base/writer.h"

#include <ctype.h>
#include <curl/curl.h>
#include <stdio.h>

struct transfer {
    struct answer answer;
    struct curl_slist *headers;
    struct buffer received;
};

static CURLM *transfers(void)
{
    static CURLM *multi;
    if (!multi)
        multi = curl_multi_init();
    return multi;
}

const char *test_transcript(void)
{
    static const char *path;
    if (!path)
        path = test_write("transcript.jsonl", "");
    return path;
}

static void transcribe(const struct answer *answer)
{
    SCOPE(scope);
    struct buffer line = {.scope = &scope};
    write_object(&line, NULL);
    write_text(&line, "method", answer->method);
    write_text(&line, "path", answer->path);
    write_bytes(&line, "sent", answer->sent.size < 64 * KIB ? answer->sent : (struct bytes){0});
    write_number(&line, "status", answer->status);
    write_raw(&line, "headers", bytes_of(test_text(answer->headers)));
    write_text(&line, "body", answer->text);
    write_object_end(&line);

    FILE *file = fopen(test_transcript(), "a");
    assert_non_null(file);
    fprintf(file, "%s\n", buffer_text(&line));
    assert_int_equal(fclose(file), 0);
}

static size_t receive(char *data, size_t size, size_t count, void *received)
{
    buffer_append(received, data, size * count);
    return size * count;
}

static json_t *headers_of(CURL *curl)
{
    json_t *headers = scope_json(test_scope(), json_object());
    for (struct curl_header *h = NULL; (h = curl_easy_nextheader(curl, CURLH_HEADER, -1, h));) {
        char *name = scope_text(test_scope(), bytes_of(h->name));
        for (char *letter = name; *letter; letter++)
            *letter = (char)tolower(*letter);
        json_object_set_new(headers, name, json_string(h->value));
    }
    return headers;
}

static void finish(CURL *curl, CURLcode result)
{
    struct transfer *transfer;
    curl_easy_getinfo(curl, CURLINFO_PRIVATE, &transfer);
    struct answer *answer = &transfer->answer;
    answer->arrived = true;
    answer->text = curl_easy_strerror(result);
    curl_easy_getinfo(curl, CURLINFO_TOTAL_TIME, &answer->seconds);
    if (result == CURLE_OK) {
        long status;
        curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
        answer->status = (int)status;
        answer->headers = headers_of(curl);
        answer->text = buffer_text(&transfer->received);
        const size_t strictly =
            JSON_DECODE_ANY | JSON_REJECT_DUPLICATES | JSON_ALLOW_NUL | JSON_DECODE_INT_AS_REAL;
        answer->json = scope_json(test_scope(), json_loads(answer->text, strictly, NULL));
        transcribe(answer);
    }
    curl_multi_remove_handle(transfers(), curl);
    curl_easy_cleanup(curl);
    curl_slist_free_all(transfer->headers);
}

struct answer *ask_exactly(const struct test_service *service, struct question question)
{
    struct transfer *transfer = SCOPE_NEW(test_scope(), struct transfer);
    transfer->received.scope = test_scope();
    transfer->answer = (struct answer){.method = question.method,
                                       .path = question.path,
                                       .sent = question.body,
                                       .text = "no answer yet"};

    const char *secret =
        question.authorization
            ? question.authorization
            : test_quoted("Bearer %s", service->token ? service->token : TEST_TOKEN);
    transfer->headers =
        curl_slist_append(NULL, scope_format(test_scope(), "Authorization: %s", secret));
    char *more = question.header ? scope_text(test_scope(), bytes_of(question.header)) : NULL;
    while (more)
        transfer->headers = curl_slist_append(transfer->headers, strsep(&more, "\n"));

    CURL *curl = curl_easy_init();
    curl_easy_setopt(curl, CURLOPT_URL,
                     scope_format(test_scope(), "%s%s", service->url, question.path));
    curl_easy_setopt(curl, CURLOPT_PATH_AS_IS, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, "");
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, question.method);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, &transfer->received);
    curl_easy_setopt(curl, CURLOPT_PRIVATE, transfer);
    curl_easy_setopt(curl, CURLOPT_MAX_SEND_SPEED_LARGE, (curl_off_t)question.bytes_a_second);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, (long)(question.patience * 1000));
    if (service->ca_file)
        curl_easy_setopt(curl, CURLOPT_CAINFO, service->ca_file);
    if (question.body.data) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, question.body.data);
        curl_easy_setopt(curl, CURLOPT_POSTFIELDSIZE_LARGE, (curl_off_t)question.body.size);
    }
    curl_multi_add_handle(transfers(), curl);
    return &transfer->answer;
}

bool answer_arrives(struct answer *answer, double seconds)
{
    const double deadline = clock_now() + seconds;
    for (;;) {
        int count;
        curl_multi_perform(transfers(), &count);
        for (const CURLMsg *done; (done = curl_multi_info_read(transfers(), &count));)
            finish(done->easy_handle, done->data.result);
        if (answer->arrived || clock_now() >= deadline)
            return answer->arrived;
        curl_multi_poll(transfers(), NULL, 0, 10, NULL);
    }
}

struct answer *answer_await(struct answer *answer)
{
    if (!answer_arrives(answer, 90))
        fail_msg("%s %s gets no answer", answer->method, answer->path);
    return answer;
}

static struct answer *ask_line(const struct test_service *service, char *line)
{
    struct question question = {0};
    question.method = strsep(&line, " ");
    question.path = strsep(&line, " ");
    if (line)
        question.body = bytes_of(test_quoted("%s", line));
    return ask_exactly(service, question);
}

struct answer *ask_later(const struct test_service *service, const char *format, ...)
{
    return ask_line(service, TEST_FORMAT(format));
}

struct answer *ask(const struct test_service *service, const char *format, ...)
{
    return answer_await(ask_line(service, TEST_FORMAT(format)));
}
