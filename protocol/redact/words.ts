/**
 * The words by which sites name secrets and what looks like them. To add a language or a word, edit this table alone.
 *
 * Phrases are separated by commas. Case, accents and punctuation do not matter, and a space may be absent. `*` stands for
 * any further letters of a word, and `^` and `$` for the start and the end of a name. A name that has a phrase somewhere
 * else than these marks say is a secret's name only if its value looks random.
 */
export interface Words {
  password: string;
  /** A code that is used once. */
  code: string;
  card: string;
  /** Any other secret that a person knows, such as a PIN or a security answer. */
  answer: string;
  /** A secret that a site makes up, such as an API key. */
  token: string;
  /** A list of codes that stand in for a second factor. */
  recovery: string;
  /** "Code" by itself, which is as likely a coupon. */
  bareCode: string;
  /** "Key" by itself, and other names whose value decides. */
  bareKey: string;
  /** Beside a secret's word, these name something else, such as its hint. */
  about: string;
  /** These have codes and cards that are no secret, as a coupon has. */
  goods: string;
  user: string;
  /** In the path of a link that stands in for a password. */
  link: string;
  /** These words mark a random string as an id. */
  id: string;
}

export const WORDS: Record<string, Words> = {
  en: {
    password:
      "*password*, *passwd*, pass phrase, pass code, pwd, pw, ^pass$, user pass, new pass, old pass, confirm pass",
    code: `otp, totp, hotp, otp code, 2 fa$, mfa$, 2 fa code, mfa code, two factor$, two step$, two factor code,
      two step code, one time code, one time pass*, one time pin, one time token, verif* code, security code, auth code,
      authenticat* code, authoriz* code, sms code, login code, sign in code, confirmation code, access code, digit code,
      pin code, email code, reset code, activation code, oob code, ^verification$, sms verification, code sent, code we,
      code that, code was, code from, code texted, code emailed`,
    card: "cvv, cvc, csc, ccv, cvn, card num*, cc num*, card no, cc no, card code, card verification, card security, credit card$, debit card$, card #",
    answer: `pin$, pin number, security answer, secret answer, answer to * security, answer to security, answer to * secret,
      recovery phrase, seed phrase, secret phrase, backup phrase, mnemonic$, maiden name, memorable word`,
    token: `*token$, tokens$, *secret$, secrets$, *api key$, api keys$, api key for, secret key$, private key$, access key$, license key$,
      licence key$, subscription key$, setup key$, signing key$, recovery key$, auth key$, credential$, credentials$, auth$,
      authorization$, bearer$, jwt$, *csrf*, wp nonce, *xsrf*, sig$, hmac$, sid$, *session id$, *sessid$, saml response$, assertion$,
      verifier$, amz signature, goog signature, hub signature, oauth signature`,
    recovery: "recovery code*, backup code*, scratch code*, emergency code*",
    bareCode: "^code$, ^enter code$, ^your code$, ^enter the code$, ^enter your code$",
    bareKey: "^key$, ^ticket$, ^policy$, ^key pair id$, ^session$, session key, signature, cookie$",
    about: `name$, name of, name for, *hint, id$, type$, count$, length$, limit$, policy$, rule*, strength, label,
      title, description, placeholder, error, message$, required, enabled, expir*, changed, updated, date, at$,
      url$, ^show, ^has, search, filter, reminder, board, map, reason`,
    goods: `promo*, coupon, discount, voucher, gift, referral, postal, zip, area, country, product, item, booking,
      reservation, order, loyalty, library, member*, reward*`,
    user: "e mail, user name, ^login$, ^user$, ^account$",
    link: `reset*, recover*, verif*, confirm*, activat*, invit*, magic*, token*, unlock*, unsubscribe*`,
    id: `id, ids, uuid, guid, commit*, sha, hash, checksum, digest, fingerprint, revision, version, build, release, etag, match,
      trace*, request, project, tenant, locale, theme, order*, checkout, booking, payment, invoice, reference, tracking,
      parcel, shipment, package, serial, sku, product, slug, blob, tree`,
  },
  es: {
    password: "contraseña*, ^clave$, clave de acceso, tu clave$, su clave$, nueva clave$, clave actual, clave personal",
    code: `código de verificación, código de seguridad, código de confirmación, código de acceso, código de autenticación,
      código de activación, código de un solo uso, código sms, código de * dígitos, código enviado, código que, código recibido,
      clave dinámica, clave sms, código pin`,
    card: "número de tarjeta, número de la tarjeta, n de tarjeta, tarjeta de crédito$, tarjeta de débito$",
    answer:
      "respuesta de seguridad, respuesta secreta, respuesta a la pregunta, frase de recuperación, frase semilla, nip$",
    token:
      "clave api, clave de api, clave de la api, clave secreta, clave privada, clave de licencia, ^token de, secreto$, secreto de*",
    recovery: "código* de recuperación, código* de respaldo, códigos de seguridad",
    bareCode: "^código$, ^* el código$",
    bareKey: "^llave$, esta clave",
    about: "nombre, pista, recordatorio, indicio, sugerencia, descripción, buscar, búsqueda",
    goods: `descuento, cupón, regalo, país, producto, reserva, pedido, fidelidad, fidelización, socio, biblioteca`,
    user: "correo, nombre de usuario, ^usuario$",
    link: "restablec*, recuper*, activar",
    id: "pedido, seguimiento, paquete, envío, factura, referencia, reserva, identificador, huella, serie",
  },
  de: {
    password: "*passwort*, *kennwort*",
    code: `bestätigungs code, sicherheits code, verifizierungs code, verifikations code, authentifizierungs code, einmal code,
      aktivierungs code, zugangs code, anmelde code, freischalt code, prüf code, *stellige* code, code aus, tan$, m tan, sms tan`,
    card: "*karten nummer, *karten nr, *karten prüf*, prüfnummer, prüfziffer, kreditkarte$",
    answer: `geheimzahl, geheimnummer, sicherheits antwort, geheime antwort, antwort auf * sicherheitsfrage,
      wiederherstellungs phrase, wiederherstellungs satz`,
    token:
      "api schlüssel, geheim* schlüssel, privat* schlüssel, zugriffs schlüssel, lizenz schlüssel, zugangs schlüssel, geheimnis$",
    recovery: "wiederherstellungs code*, ersatz code*, notfall code*",
    bareCode: "^code eingeben$",
    bareKey: "^schlüssel$, diesen schlüssel",
    about: "name des, bezeichnung, *hinweis, beschreibung, suche*, durchsuchen, pinnwand",
    goods: "gutschein*, rabatt*, aktions*, geschenk*, kunden*, treue*, bonus*, bibliothek*, buchung*, bestell*",
    user: "benutzer name, nutzer name, ^benutzer$",
    link: "zurücksetzen, bestätig*, aktivier*, einladung",
    id: "bestell*, sendung*, paket*, rechnung*, referenz*, prüfsumme, kennung, serien*, buchung*, auftrag*",
  },
  fr: {
    password: "mot de passe, motdepasse, mdp, phrase de passe",
    code: `code de vérification, code de sécurité, code de confirmation, code de validation, code d accès, code d authentification,
      code d activation, code de connexion, code à usage unique, code sms, code à * chiffres, code reçu, code envoyé`,
    card: "numéro de carte, numéro de la carte, n de carte, carte bancaire$, cryptogramme",
    answer: `code secret, code confidentiel, code pin, réponse secrète, réponse de sécurité, réponse à la question,
      phrase de récupération, phrase secrète`,
    token: "clé api, clé d api, clé secrète, clé privée, clé d accès, clé de licence, jeton$, jeton d*",
    recovery: "code* de récupération, code* de secours",
    bareCode: "^* le code$",
    bareKey: "^clé$, cette clé",
    about: "nom, indice, libellé, recherche*",
    goods: "réduction, cadeau, pays, produit, commande, fidélité, bibliothèque",
    user: "courriel, identifiant, nom d utilisateur",
    link: "réinitialis*, activer",
    id: "commande, suivi, colis, facture, référence, identifiant, empreinte",
  },
  pt: {
    password: "senha*, palavra passe",
    code: `código de verificação, código de segurança, código de confirmação, código de acesso, código de autenticação,
      código de ativação, código de uso único, código recebido`,
    card: "número do cartão, número de cartão, cartão de crédito$",
    answer:
      "resposta de segurança, resposta secreta, resposta da pergunta, resposta à pergunta, frase de recuperação, frase semente",
    token:
      "chave api, chave de api, chave da api, chave secreta, chave privada, chave de acesso, chave de licença, segredo$",
    recovery: "código* de recuperação, código* de backup, código* reserva",
    bareCode: "^* o código$",
    bareKey: "^chave$, esta chave",
    about: "nome, dica, lembrete, descrição, pesquis*",
    goods: "desconto, cupom, presente, produto, fidelidade",
    user: "nome de usuário, nome de utilizador, ^utilizador$",
    link: "redefin*, ativar, convite",
    id: "rastre*, encomenda, fatura",
  },
  it: {
    password: "parola d ordine",
    code: `codice di verifica, codice di sicurezza, codice di conferma, codice di accesso, codice di autenticazione,
      codice di attivazione, codice monouso, codice sms, codice a * cifre, codice di * cifre, codice ricevuto, codice inviato`,
    card: "numero carta, numero di carta, numero della carta, carta di credito$",
    answer: "codice pin, risposta di sicurezza, risposta segreta, risposta alla domanda, frase di recupero, frase seed",
    token: "chiave api, chiave segreta, chiave privata, chiave di accesso, chiave di licenza, ^token di, segreto$",
    recovery: "codic* di recupero, codic* di backup, codic* di ripristino",
    bareCode: "^codice$, ^* il codice$",
    bareKey: "^chiave$, questa chiave",
    about: "suggerimento, promemoria, descrizione, cerca",
    goods: "sconto, prodotto, prenotazione, fedeltà",
    user: "nome utente, ^utente$",
    link: "reimpost*, conferma, attiva*, invito",
    id: "ordine, spedizione, tracciamento, pacco, fattura, riferimento",
  },
  nl: {
    password: "*wachtwoord*, *paswoord*",
    code: `verificatie code, beveiligings code, bevestigings code, toegangs code, activerings code, inlog code,
      authenticatie code, eenmalige code, *cijferige code, code uit`,
    card: "*kaart nummer, creditcard nummer, pas nummer",
    answer: "beveiligings antwoord, geheim antwoord, antwoord op * *vraag, antwoord op *vraag, herstel zin",
    token: "api sleutel, geheime sleutel, privé sleutel, toegangs sleutel, licentie sleutel, geheim$",
    recovery: "herstel code*, back up code*",
    bareCode: "^voer de code in$",
    bareKey: "^sleutel$, deze sleutel",
    about: "naam, omschrijving, geheugensteun*, zoek*",
    goods: "korting*, cadeau*, klanten*, boeking*",
    user: "gebruikers naam",
    link: "herstel*, bevestig*, activeer, activeren, uitnodiging",
    id: "pakket*, zending*, track, factuur*, kenmerk",
  },
  pl: {
    password: "hasło, hasła, hasłem",
    code: `kod* weryfikac*, kod* bezpieczeństwa, kod* potwierdz*, kod* dostępu, kod* jednorazow*, jednorazow* kod, kod* sms,
      kod* z sms, kod* autoryzac*, kod* aktywac*, kod* uwierzyteln*, cyfrowy kod, kod* z aplikacji`,
    card: "numer karty, nr karty",
    answer: "kod pin, odpowiedź na pytanie, odpowiedź bezpieczeństwa, fraz* odzyskiwania, fraz* seed",
    token:
      "klucz* api, tajny klucz, klucz* tajny, klucz* prywatny, klucz* dostępu, klucz* licenc*, token* dostępu, sekret$",
    recovery: "kod* odzyskiwania, kod* zapasow*, zapasow* kod*",
    bareCode: "^kod$, ^wpisz kod$, ^wprowadź kod$",
    bareKey: "^klucz$, ten klucz",
    about: "nazwa, podpowiedź, wskazówka, opis, *szukaj",
    goods: "rabat*, pocztow*, podarunk*, lojalnośc*, klienta, rezerwac*, bibliote*",
    user: "nazwa użytkownika",
    link: "potwierd*, aktyw*, zaproszenie, weryfik*, odzysk*",
    id: "zamówieni*, przesyłk*, paczk*, faktur*, identyfikator",
  },
  ru: {
    password: "пароль, пароля, паролем, парольная фраза, parol, parolya",
    code: `код* подтверждения, проверочн* код, код* проверки, код* безопасности, код* доступа, одноразов* код, код* из смс,
      код* из sms, смс код, sms код, код* из письма, код* из приложения, код* активации, код* аутентификации, *значный код`,
    card: "номер карты, номер * карты",
    answer: `пин$, пин код, pin код, кодовое слово, секретный ответ, ответ на * вопрос, фраз* восстановления,
      фраз* для восстановления, сид фраз*, seed фраз*, секретн* фраз*, мнемоническ* фраз*`,
    token:
      "api ключ*, ключ* api, секретн* ключ*, закрыт* ключ*, приватн* ключ*, ключ* доступа, лицензионн* ключ*, токен$, токен* доступа, секрет$",
    recovery: "код* восстановления, резервн* код*",
    bareCode: "^код$, ^введите код$",
    bareKey: "^ключ$, этот ключ",
    about: "название, имя, подсказка, описание, поиск",
    goods: "промо*, скидк*, подароч*, лояльности, бонусн*, бронирования, заказ*",
    user: "логин, почт*, имя пользователя",
    link: "сброс*, подтвер*, восстанов*, sbros*, podtver*, vosstanov*",
    id: "заказ*, посылк*, отправлени*, трек*, отслеживани*, коммит*, хеш*, идентификатор, счёт*",
  },
  ja: {
    password: "パスワード, パスフレーズ, パスコード",
    code: "認証コード, 確認コード, 検証コード, 認証番号, ワンタイムコード, セキュリティコード, アクセスコード, 桁のコード",
    card: "カード番号",
    answer:
      "暗証番号, pin コード, 質問の答え, 質問の回答, 質問への回答, 秘密の答え, 合言葉, リカバリーフレーズ, シードフレーズ, 復元フレーズ",
    token:
      "api キー, シークレットキー, アクセスキー, ライセンスキー, セットアップキー, 秘密鍵, トークン$, シークレット$",
    recovery: "リカバリーコード, リカバリコード, バックアップコード, 回復コード",
    bareCode: "^コード$, ^コードを入力",
    bareKey: "^キー$, このキー",
    about: "名$, 名前, 名称, ヒント, 説明, 検索",
    goods: "クーポン, ギフト, ポイント, 会員, 予約, 注文",
    user: "ユーザー名, ユーザ名, メールアドレス",
    link: "再設定, リセット",
    id: "注文, 追跡, 伝票, 荷物, 問い合わせ番号, 予約, コミット, ハッシュ, 請求",
  },
  zh: {
    password: "密码, 密碼, 口令",
    code: "验证码, 驗證碼, 校验码, 动态码, 确认码, 安全码, 安全碼, 激活码",
    card: "卡号, 卡號",
    answer: "pin 码, 密保答案, 问题答案, 问题的答案, 安全答案, 助记词, 助記詞, 恢复短语",
    token: "密钥$, 密鑰$, 金鑰$, 秘钥$, 私钥$, 令牌$, 權杖$",
    recovery: "恢复码, 恢复代码, 备用码, 备份码, 备用代码, 備用碼, 復原碼",
    bareCode: "^代码$",
    bareKey: "^键$",
    about: "名称, 名稱, 提示, 描述, 备注, 搜索, 搜尋",
    goods: "优惠, 礼品, 会员, 积分, 预订, 订单",
    user: "用户名, 使用者名稱, 邮箱, 电子邮件",
    link: "重置, 找回, 激活",
    id: "订单, 訂單, 单号, 單號, 快递, 运单, 包裹, 编号, 提交, 哈希, 发票",
  },
  ko: {
    password: "비밀 번호, 암호$, 패스워드",
    code: "인증 번호, 인증 코드, 확인 코드, 보안 코드, 일회용 코드, 자리 코드",
    card: "카드 번호",
    answer:
      "핀 번호, pin 번호, 질문 답, 질문의 답, 질문에 대한 답, 보안 답변, 복구 구문, 복구 문구, 시드 구문, 시드 문구",
    token: "api 키, 비밀 키, 시크릿 키, 액세스 키, 개인 키, 라이선스 키, 설정 키, 인증 키, 토큰$, 시크릿$",
    recovery: "복구 코드, 백업 코드",
    bareCode: "^코드$, ^코드 입력$",
    bareKey: "^키$, 이 키를",
    about: "이름, 힌트, 설명, 검색",
    goods: "쿠폰, 기프트, 멤버십, 포인트, 예약, 주문",
    user: "아이디, 이메일, 사용자 이름",
    link: "재설정",
    id: "주문, 송장, 배송, 택배, 예약, 커밋, 해시",
  },
};
