package oauth

import (
	"cmp"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
)

// assertion signs a private_key_jwt (RFC 7523). Unless the user chose another, its audience
// is the issuer and not the token endpoint, so that one issuer cannot replay it at another.
func (c *client) assertion() (string, error) {
	text, err := readText("--private-key-file", c.choice.PrivateKeyFile)
	if err != nil {
		return "", err
	}
	key := parsePrivateKey(text)
	algorithm := signatureAlgorithm(key)
	if algorithm == "" {
		return "", fmt.Errorf("--private-key-file %s must hold an unencrypted RSA, EC or Ed25519 private key, as PEM or JWK", c.choice.PrivateKeyFile)
	}
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, new(jose.SignerOptions).WithType("JWT"))
	if err != nil {
		return "", fmt.Errorf("signing with --private-key-file %s: %w", c.choice.PrivateKeyFile, err)
	}
	now := time.Now()
	return jwt.Signed(signer).Claims(jwt.Claims{
		Issuer:   c.ClientID,
		Subject:  c.ClientID,
		Audience: jwt.Audience{cmp.Or(c.choice.AssertionAudience, c.Issuer)},
		ID:       rand.Text(),
		IssuedAt: jwt.NewNumericDate(now),
		Expiry:   jwt.NewNumericDate(now.Add(5 * time.Minute)),
	}).Serialize()
}

// parsePrivateKey returns the first private key in text, or an empty one.
// A JWK can also say which "kid" and "alg" the issuer expects.
func parsePrivateKey(text []byte) jose.JSONWebKey {
	var jwk jose.JSONWebKey
	if json.Unmarshal(text, &jwk) == nil {
		return jwk
	}
	for block, more := pem.Decode(text); block != nil; block, more = pem.Decode(more) {
		if key, err := x509.ParsePKCS8PrivateKey(block.Bytes); err == nil {
			return jose.JSONWebKey{Key: key}
		}
		if key, err := x509.ParsePKCS1PrivateKey(block.Bytes); err == nil {
			return jose.JSONWebKey{Key: key}
		}
		if key, err := x509.ParseECPrivateKey(block.Bytes); err == nil {
			return jose.JSONWebKey{Key: key}
		}
	}
	return jose.JSONWebKey{}
}

func signatureAlgorithm(jwk jose.JSONWebKey) jose.SignatureAlgorithm {
	switch key := jwk.Key.(type) {
	case *rsa.PrivateKey:
		return cmp.Or(jose.SignatureAlgorithm(jwk.Algorithm), jose.RS256)
	case *ecdsa.PrivateKey:
		return map[int]jose.SignatureAlgorithm{256: jose.ES256, 384: jose.ES384, 521: jose.ES512}[key.Params().BitSize]
	case ed25519.PrivateKey:
		return jose.EdDSA
	}
	return ""
}
