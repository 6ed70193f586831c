package jetstream

const AuditEvery = auditEvery
