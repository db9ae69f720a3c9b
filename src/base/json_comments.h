/* People write JSON with comments and trailing commas. Blanking those out, in this order, leaves
 * strict JSON with every value at the same offset. */
#pragma once

void json_blank_comments(char *at);
void json_blank_trailing_commas(char *at);
