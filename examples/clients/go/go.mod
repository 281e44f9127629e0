module example

go 1.23.0

// The generator's default name for its module.
require github.com/GIT_USER_ID/GIT_REPO_ID v0.0.0

replace github.com/GIT_USER_ID/GIT_REPO_ID => ./spanwise_client
