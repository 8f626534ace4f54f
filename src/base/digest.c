#include "base/digest.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/rand.h>
#include <pthread.h>
#include <stdlib.h>

static EVP_MD *sha256;

static void fetch_sha256(void)
{
    sha256 = EVP_MD_fetch(NULL, "SHA256", NULL);
}

static const EVP_MD *digest_sha256(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fetch_sha256);
    return sha256;
}

struct id id_of(struct bytes bytes)
{
    struct id id;
    if (!EVP_Digest(bytes.data, bytes.size, id.digest, NULL, digest_sha256(), NULL))
        abort(); /* A wrong ID would be worse than none. */
    return id;
}

struct id id_random(void)
{
    struct id id;
    if (RAND_bytes(id.digest, ID_SIZE) != 1)
        abort();
    return id;
}

struct id_hex id_hex(const struct id *id)
{
    struct id_hex hex;
    hex_encode(id_bytes(id), hex.text);
    hex.text[ID_DIGITS] = '\0';
    return hex;
}

struct id_hex id_short(const struct id *id)
{
    struct id_hex hex = id_hex(id);
    hex.text[ID_SHORT_DIGITS] = '\0';
    return hex;
}

bool id_parse(struct bytes text, struct id *id)
{
    if (text.size != ID_DIGITS)
        return false;
    for (size_t i = 0; i < ID_SIZE; i++)
        id->digest[i] =
            (unsigned char)(16 * hex_value(text.data[2 * i]) + hex_value(text.data[2 * i + 1]));
    return memcmp(id_hex(id).text, text.data, ID_DIGITS) == 0;
}

void hex_encode(struct bytes bytes, char *digits)
{
    static const char alphabet[] = "0123456789abcdef";
    for (size_t i = 0; i < bytes.size; i++) {
        const unsigned char byte = (unsigned char)bytes.data[i];
        digits[2 * i] = alphabet[byte >> 4];
        digits[2 * i + 1] = alphabet[byte & 15];
    }
}

int hex_value(char digit)
{
    return OPENSSL_hexchar2int((unsigned char)digit);
}
