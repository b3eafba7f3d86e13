// The example of a GET with a range in AWS's own "Signature Calculations for the Authorization
// Header".

#include "command/store/signature.h"

#include <gmock/gmock.h>

namespace wal2json::command {
namespace {

TEST(Signature, IsThatOfAwsForItsExample) {
  HttpRequest request{.url = "https://examplebucket.s3.amazonaws.com/test.txt",
                      .headers = {"Range: bytes=0-9"}};
  sign_for_s3(request, {"AKIAIOSFODNN7EXAMPLE", "wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY"},
              "us-east-1", aws_time("2013-05-24T00:00:00Z"));
  EXPECT_THAT(
      request.headers.back(),
      testing::EndsWith("SignedHeaders=host;range;x-amz-content-sha256;x-amz-date, Signature="
                        "f0e8bdb87c964420e857bd35b5d6ed310bd44f0170aba48dd91039c6036bdb41"));
}

TEST(Signature, TimesHaveFractionsAndZones) {
  EXPECT_EQ(aws_time("2026-01-01T02:30:00.123+02:00"), aws_time("2026-01-01T00:30:00Z"));
}

}  // namespace
}  // namespace wal2json::command
