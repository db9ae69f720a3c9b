#include "base/buf.h"

#include <criterion/criterion.h>

TestSuite(buf, .timeout = 120);

Test(buf, base64_pads)
{
    static const char *const encoded[] = { "", "Zg==", "Zm8=", "Zm9v", "Zm9vYg==" };

    for (size_t len = 0; len < ARRAY_LEN(encoded); len++) {
        cleanup_buf struct buf out = { 0 };

        buf_add_base64(&out, "foob", len);
        cr_expect_str_eq(buf_str(&out), encoded[len]);
    }
}
