#pragma once

// Version 4 of AWS's signature. libcurl's own differs from one of its releases to the next.

#include "command/store/aws_settings.h"

namespace wal2json::command {

// Adds the headers for S3. The URL's path and query must be encoded and sorted already.
void sign_for_s3(HttpRequest& request, const AwsCredentials& credentials, const std::string& region,
                 WallTime now);

}  // namespace wal2json::command
