package mysql_test

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/qgen-go/qgen/internal/testserver"
	"github.com/qgen-go/qgen/runtime/driver"
	"github.com/qgen-go/qgen/runtime/internal/storetest"
	"github.com/qgen-go/qgen/runtime/mysql"
)

// writeCertificate returns the files of a certificate that signs itself, and names no host.
func writeCertificate(t *testing.T) (certFile, keyFile string) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	ok(t, err)
	template := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test"},
		NotBefore:             time.Now().Add(-time.Hour),
		NotAfter:              time.Now().Add(time.Hour),
		IsCA:                  true,
		BasicConstraintsValid: true,
	}
	cert, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	ok(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	ok(t, err)
	dir := t.TempDir()
	certFile = filepath.Join(dir, "cert.pem")
	keyFile = filepath.Join(dir, "key.pem")
	ok(t, os.WriteFile(certFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}), 0o600))
	ok(t, os.WriteFile(keyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}), 0o600))
	return certFile, keyFile
}

func TestServerSettings(t *testing.T) {
	t.Parallel()
	cert, key := writeCertificate(t)
	otherCert, _ := writeCertificate(t)
	server := testserver.StartMySQL(t, "--ssl-cert="+cert, "--ssl-key="+key)
	url := strings.NewReplacer("root@tcp(", "mysql://root@", ")", "").Replace(server.DSN)

	t.Run("TLS as providers write it", func(t *testing.T) {
		for query, encrypted := range map[string]bool{
			"ssl-mode=REQUIRED": true, "sslmode=require": true, "sslMode=PREFERRED": true, "ssl-mode=DISABLED": false,
			"ssl-mode=VERIFY_CA&ssl-ca=" + cert: true,
		} {
			var name, cipher string
			ok(t, open(t, url+"?"+query).Pool().QueryRow("SHOW SESSION STATUS LIKE 'Ssl_cipher'").Scan(&name, &cipher))
			storetest.Equal(t, []any{query, cipher != ""}, []any{query, encrypted})
		}
		for query, cause := range map[string]string{
			"ssl-ca=" + otherCert:                     "unknown authority",
			"ssl-mode=VERIFY_IDENTITY&ssl-ca=" + cert: "cannot validate certificate for 127.0.0.1",
			"ssl-mode=ALWAYS":                         "want DISABLED",
			"ssl-mode=REQUIRED&tls=false":             "keep one kind",
		} {
			_, err := mysql.Open(t.Context(), url+"?"+query)
			wantError(t, err, cause)
		}
	})

	t.Run("a binary log of statements", func(t *testing.T) {
		_, err := mysql.Open(t.Context(), url+"?binlog_format=STATEMENT")
		wantError(t, err, "set binlog_format to ROW or MIXED")
	})

	t.Run("a prepared transaction is reported", func(t *testing.T) {
		ctx := t.Context()
		db := open(t, server.DSN)
		var version string
		ok(t, db.Pool().GetContext(ctx, &version, "SELECT VERSION()"))
		if !strings.Contains(version, "MariaDB") {
			t.Skip("not applicable: MySQL ends such a transaction itself")
		}
		conn, err := db.Pool().Conn(ctx)
		ok(t, err)
		defer func() { _ = conn.Close() }()
		for _, statement := range []string{
			"XA START 'qgen-A'", "INSERT INTO qgen_turns VALUES ('', 'q', 0)", "XA END 'qgen-A'", "XA PREPARE 'qgen-A'",
		} {
			_, err := conn.ExecContext(ctx, statement)
			ok(t, err)
		}
		attachment, err := db.Attach(context.WithoutCancel(ctx), driver.Route{}, nil)
		ok(t, err)
		defer func() { ok(t, attachment.Close()) }()
		err = attachment.Ready(ctx)
		wantError(t, err, "XA COMMIT 'qgen-A';")
		storetest.Equal(t, []any{errors.Is(err, driver.ErrMisconfigured), attachment.Ready(ctx)}, []any{true, nil})
	})
}
