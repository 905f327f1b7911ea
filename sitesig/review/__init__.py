"""The reviewer's tools: export, verify, trace and clean."""
