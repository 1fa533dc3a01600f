BEGIN TRANSACTION;
CREATE TABLE "account_emailaddress" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "verified" bool NOT NULL, "primary" bool NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "email" varchar(254) NOT NULL);
CREATE TABLE "account_emailconfirmation" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "created" datetime NOT NULL, "sent" datetime NULL, "key" varchar(64) NOT NULL UNIQUE, "email_address_id" integer NOT NULL REFERENCES "account_emailaddress" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_group" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(150) NOT NULL UNIQUE);
CREATE TABLE "auth_group_permissions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "group_id" integer NOT NULL REFERENCES "auth_group" ("id") DEFERRABLE INITIALLY DEFERRED, "permission_id" integer NOT NULL REFERENCES "auth_permission" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_permission" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "content_type_id" integer NOT NULL REFERENCES "django_content_type" ("id") DEFERRABLE INITIALLY DEFERRED, "codename" varchar(100) NOT NULL, "name" varchar(255) NOT NULL);
INSERT INTO "auth_permission" VALUES(1,1,'add_logentry','Can add log entry');
INSERT INTO "auth_permission" VALUES(2,1,'change_logentry','Can change log entry');
INSERT INTO "auth_permission" VALUES(3,1,'delete_logentry','Can delete log entry');
INSERT INTO "auth_permission" VALUES(4,1,'view_logentry','Can view log entry');
INSERT INTO "auth_permission" VALUES(5,2,'add_permission','Can add permission');
INSERT INTO "auth_permission" VALUES(6,2,'change_permission','Can change permission');
INSERT INTO "auth_permission" VALUES(7,2,'delete_permission','Can delete permission');
INSERT INTO "auth_permission" VALUES(8,2,'view_permission','Can view permission');
INSERT INTO "auth_permission" VALUES(9,3,'add_group','Can add group');
INSERT INTO "auth_permission" VALUES(10,3,'change_group','Can change group');
INSERT INTO "auth_permission" VALUES(11,3,'delete_group','Can delete group');
INSERT INTO "auth_permission" VALUES(12,3,'view_group','Can view group');
INSERT INTO "auth_permission" VALUES(13,4,'add_user','Can add user');
INSERT INTO "auth_permission" VALUES(14,4,'change_user','Can change user');
INSERT INTO "auth_permission" VALUES(15,4,'delete_user','Can delete user');
INSERT INTO "auth_permission" VALUES(16,4,'view_user','Can view user');
INSERT INTO "auth_permission" VALUES(17,5,'add_contenttype','Can add content type');
INSERT INTO "auth_permission" VALUES(18,5,'change_contenttype','Can change content type');
INSERT INTO "auth_permission" VALUES(19,5,'delete_contenttype','Can delete content type');
INSERT INTO "auth_permission" VALUES(20,5,'view_contenttype','Can view content type');
INSERT INTO "auth_permission" VALUES(21,6,'add_session','Can add session');
INSERT INTO "auth_permission" VALUES(22,6,'change_session','Can change session');
INSERT INTO "auth_permission" VALUES(23,6,'delete_session','Can delete session');
INSERT INTO "auth_permission" VALUES(24,6,'view_session','Can view session');
INSERT INTO "auth_permission" VALUES(25,7,'add_accessattempt','Can add access attempt');
INSERT INTO "auth_permission" VALUES(26,7,'change_accessattempt','Can change access attempt');
INSERT INTO "auth_permission" VALUES(27,7,'delete_accessattempt','Can delete access attempt');
INSERT INTO "auth_permission" VALUES(28,7,'view_accessattempt','Can view access attempt');
INSERT INTO "auth_permission" VALUES(29,8,'add_accesslog','Can add access log');
INSERT INTO "auth_permission" VALUES(30,8,'change_accesslog','Can change access log');
INSERT INTO "auth_permission" VALUES(31,8,'delete_accesslog','Can delete access log');
INSERT INTO "auth_permission" VALUES(32,8,'view_accesslog','Can view access log');
INSERT INTO "auth_permission" VALUES(33,9,'add_accessfailurelog','Can add access failure');
INSERT INTO "auth_permission" VALUES(34,9,'change_accessfailurelog','Can change access failure');
INSERT INTO "auth_permission" VALUES(35,9,'delete_accessfailurelog','Can delete access failure');
INSERT INTO "auth_permission" VALUES(36,9,'view_accessfailurelog','Can view access failure');
INSERT INTO "auth_permission" VALUES(37,10,'add_accessattemptexpiration','Can add access attempt expiration');
INSERT INTO "auth_permission" VALUES(38,10,'change_accessattemptexpiration','Can change access attempt expiration');
INSERT INTO "auth_permission" VALUES(39,10,'delete_accessattemptexpiration','Can delete access attempt expiration');
INSERT INTO "auth_permission" VALUES(40,10,'view_accessattemptexpiration','Can view access attempt expiration');
INSERT INTO "auth_permission" VALUES(41,11,'add_emailaddress','Can add email address');
INSERT INTO "auth_permission" VALUES(42,11,'change_emailaddress','Can change email address');
INSERT INTO "auth_permission" VALUES(43,11,'delete_emailaddress','Can delete email address');
INSERT INTO "auth_permission" VALUES(44,11,'view_emailaddress','Can view email address');
INSERT INTO "auth_permission" VALUES(45,12,'add_emailconfirmation','Can add email confirmation');
INSERT INTO "auth_permission" VALUES(46,12,'change_emailconfirmation','Can change email confirmation');
INSERT INTO "auth_permission" VALUES(47,12,'delete_emailconfirmation','Can delete email confirmation');
INSERT INTO "auth_permission" VALUES(48,12,'view_emailconfirmation','Can view email confirmation');
INSERT INTO "auth_permission" VALUES(49,13,'add_socialaccount','Can add social account');
INSERT INTO "auth_permission" VALUES(50,13,'change_socialaccount','Can change social account');
INSERT INTO "auth_permission" VALUES(51,13,'delete_socialaccount','Can delete social account');
INSERT INTO "auth_permission" VALUES(52,13,'view_socialaccount','Can view social account');
INSERT INTO "auth_permission" VALUES(53,14,'add_socialapp','Can add social application');
INSERT INTO "auth_permission" VALUES(54,14,'change_socialapp','Can change social application');
INSERT INTO "auth_permission" VALUES(55,14,'delete_socialapp','Can delete social application');
INSERT INTO "auth_permission" VALUES(56,14,'view_socialapp','Can view social application');
INSERT INTO "auth_permission" VALUES(57,15,'add_socialtoken','Can add social application token');
INSERT INTO "auth_permission" VALUES(58,15,'change_socialtoken','Can change social application token');
INSERT INTO "auth_permission" VALUES(59,15,'delete_socialtoken','Can delete social application token');
INSERT INTO "auth_permission" VALUES(60,15,'view_socialtoken','Can view social application token');
INSERT INTO "auth_permission" VALUES(61,16,'add_changerecord','Can add change');
INSERT INTO "auth_permission" VALUES(62,16,'change_changerecord','Can change change');
INSERT INTO "auth_permission" VALUES(63,16,'delete_changerecord','Can delete change');
INSERT INTO "auth_permission" VALUES(64,16,'view_changerecord','Can view change');
INSERT INTO "auth_permission" VALUES(65,17,'add_profile','Can add profile');
INSERT INTO "auth_permission" VALUES(66,17,'change_profile','Can change profile');
INSERT INTO "auth_permission" VALUES(67,17,'delete_profile','Can delete profile');
INSERT INTO "auth_permission" VALUES(68,17,'view_profile','Can view profile');
INSERT INTO "auth_permission" VALUES(69,18,'add_token','Can add API token');
INSERT INTO "auth_permission" VALUES(70,18,'change_token','Can change API token');
INSERT INTO "auth_permission" VALUES(71,18,'delete_token','Can delete API token');
INSERT INTO "auth_permission" VALUES(72,18,'view_token','Can view API token');
INSERT INTO "auth_permission" VALUES(73,19,'add_job','Can add job');
INSERT INTO "auth_permission" VALUES(74,19,'change_job','Can change job');
INSERT INTO "auth_permission" VALUES(75,19,'delete_job','Can delete job');
INSERT INTO "auth_permission" VALUES(76,19,'view_job','Can view job');
INSERT INTO "auth_permission" VALUES(77,20,'add_entry','Can add entry');
INSERT INTO "auth_permission" VALUES(78,20,'change_entry','Can change entry');
INSERT INTO "auth_permission" VALUES(79,20,'delete_entry','Can delete entry');
INSERT INTO "auth_permission" VALUES(80,20,'view_entry','Can view entry');
INSERT INTO "auth_permission" VALUES(81,21,'add_installation','Can add installation');
INSERT INTO "auth_permission" VALUES(82,21,'change_installation','Can change installation');
INSERT INTO "auth_permission" VALUES(83,21,'delete_installation','Can delete installation');
INSERT INTO "auth_permission" VALUES(84,21,'view_installation','Can view installation');
INSERT INTO "auth_permission" VALUES(85,22,'add_release','Can add release');
INSERT INTO "auth_permission" VALUES(86,22,'change_release','Can change release');
INSERT INTO "auth_permission" VALUES(87,22,'delete_release','Can delete release');
INSERT INTO "auth_permission" VALUES(88,22,'view_release','Can view release');
INSERT INTO "auth_permission" VALUES(89,23,'add_chain','Can add chain');
INSERT INTO "auth_permission" VALUES(90,23,'change_chain','Can change chain');
INSERT INTO "auth_permission" VALUES(91,23,'delete_chain','Can delete chain');
INSERT INTO "auth_permission" VALUES(92,23,'view_chain','Can view chain');
INSERT INTO "auth_permission" VALUES(93,24,'add_exceptionentry','Can add exception');
INSERT INTO "auth_permission" VALUES(94,24,'change_exceptionentry','Can change exception');
INSERT INTO "auth_permission" VALUES(95,24,'delete_exceptionentry','Can delete exception');
INSERT INTO "auth_permission" VALUES(96,24,'view_exceptionentry','Can view exception');
INSERT INTO "auth_permission" VALUES(97,25,'add_policy','Can add policy');
INSERT INTO "auth_permission" VALUES(98,25,'change_policy','Can change policy');
INSERT INTO "auth_permission" VALUES(99,25,'delete_policy','Can delete policy');
INSERT INTO "auth_permission" VALUES(100,25,'view_policy','Can view policy');
INSERT INTO "auth_permission" VALUES(101,26,'add_exceptionrequest','Can add exception request');
INSERT INTO "auth_permission" VALUES(102,26,'change_exceptionrequest','Can change exception request');
INSERT INTO "auth_permission" VALUES(103,26,'delete_exceptionrequest','Can delete exception request');
INSERT INTO "auth_permission" VALUES(104,26,'view_exceptionrequest','Can view exception request');
INSERT INTO "auth_permission" VALUES(105,27,'add_revision','Can add revision');
INSERT INTO "auth_permission" VALUES(106,27,'change_revision','Can change revision');
INSERT INTO "auth_permission" VALUES(107,27,'delete_revision','Can delete revision');
INSERT INTO "auth_permission" VALUES(108,27,'view_revision','Can view revision');
INSERT INTO "auth_permission" VALUES(109,28,'add_releaseitem','Can add release item');
INSERT INTO "auth_permission" VALUES(110,28,'change_releaseitem','Can change release item');
INSERT INTO "auth_permission" VALUES(111,28,'delete_releaseitem','Can delete release item');
INSERT INTO "auth_permission" VALUES(112,28,'view_releaseitem','Can view release item');
INSERT INTO "auth_permission" VALUES(113,29,'add_approval','Can add approval');
INSERT INTO "auth_permission" VALUES(114,29,'change_approval','Can change approval');
INSERT INTO "auth_permission" VALUES(115,29,'delete_approval','Can delete approval');
INSERT INTO "auth_permission" VALUES(116,29,'view_approval','Can view approval');
INSERT INTO "auth_permission" VALUES(117,30,'add_step','Can add step');
INSERT INTO "auth_permission" VALUES(118,30,'change_step','Can change step');
INSERT INTO "auth_permission" VALUES(119,30,'delete_step','Can delete step');
INSERT INTO "auth_permission" VALUES(120,30,'view_step','Can view step');
INSERT INTO "auth_permission" VALUES(121,31,'view_gap','Can view gap');
INSERT INTO "auth_permission" VALUES(122,36,'view_decision','Can view decision');
INSERT INTO "auth_permission" VALUES(123,39,'add_monitor','Can add monitor');
INSERT INTO "auth_permission" VALUES(124,39,'change_monitor','Can change monitor');
INSERT INTO "auth_permission" VALUES(125,39,'delete_monitor','Can delete monitor');
INSERT INTO "auth_permission" VALUES(126,39,'view_monitor','Can view monitor');
INSERT INTO "auth_permission" VALUES(127,40,'add_registration','Can add registration');
INSERT INTO "auth_permission" VALUES(128,40,'change_registration','Can change registration');
INSERT INTO "auth_permission" VALUES(129,40,'delete_registration','Can delete registration');
INSERT INTO "auth_permission" VALUES(130,40,'view_registration','Can view registration');
INSERT INTO "auth_permission" VALUES(131,41,'add_replica','Can add replica');
INSERT INTO "auth_permission" VALUES(132,41,'change_replica','Can change replica');
INSERT INTO "auth_permission" VALUES(133,41,'delete_replica','Can delete replica');
INSERT INTO "auth_permission" VALUES(134,41,'view_replica','Can view replica');
INSERT INTO "auth_permission" VALUES(135,42,'view_replay','Can view replay');
INSERT INTO "auth_permission" VALUES(136,44,'add_storedtest','Can add stored test');
INSERT INTO "auth_permission" VALUES(137,44,'change_storedtest','Can change stored test');
INSERT INTO "auth_permission" VALUES(138,44,'delete_storedtest','Can delete stored test');
INSERT INTO "auth_permission" VALUES(139,44,'view_storedtest','Can view stored test');
INSERT INTO "auth_permission" VALUES(140,45,'add_made','Can add made');
INSERT INTO "auth_permission" VALUES(141,45,'change_made','Can change made');
INSERT INTO "auth_permission" VALUES(142,45,'delete_made','Can delete made');
INSERT INTO "auth_permission" VALUES(143,45,'view_made','Can view made');
INSERT INTO "auth_permission" VALUES(144,46,'add_generator','Can add generator');
INSERT INTO "auth_permission" VALUES(145,46,'change_generator','Can change generator');
INSERT INTO "auth_permission" VALUES(146,46,'delete_generator','Can delete generator');
INSERT INTO "auth_permission" VALUES(147,46,'view_generator','Can view generator');
INSERT INTO "auth_permission" VALUES(148,47,'add_link','Can add link');
INSERT INTO "auth_permission" VALUES(149,47,'change_link','Can change link');
INSERT INTO "auth_permission" VALUES(150,47,'delete_link','Can delete link');
INSERT INTO "auth_permission" VALUES(151,47,'view_link','Can view link');
INSERT INTO "auth_permission" VALUES(152,48,'add_work','Can add failed write');
INSERT INTO "auth_permission" VALUES(153,48,'change_work','Can change failed write');
INSERT INTO "auth_permission" VALUES(154,48,'delete_work','Can delete failed write');
INSERT INTO "auth_permission" VALUES(155,48,'view_work','Can view failed write');
INSERT INTO "auth_permission" VALUES(156,54,'view_scan','Can view scan');
INSERT INTO "auth_permission" VALUES(157,54,'add_scan','Can add scan');
INSERT INTO "auth_permission" VALUES(158,55,'view_finding','Can view finding');
INSERT INTO "auth_permission" VALUES(159,56,'add_schedule','Can add schedule');
INSERT INTO "auth_permission" VALUES(160,56,'change_schedule','Can change schedule');
INSERT INTO "auth_permission" VALUES(161,56,'delete_schedule','Can delete schedule');
INSERT INTO "auth_permission" VALUES(162,56,'view_schedule','Can view schedule');
INSERT INTO "auth_permission" VALUES(163,57,'view_report','Can view report');
INSERT INTO "auth_permission" VALUES(164,57,'add_report','Can add report');
INSERT INTO "auth_permission" VALUES(165,57,'delete_report','Can delete report');
INSERT INTO "auth_permission" VALUES(166,60,'view_difference','Can view difference from Kyverno');
INSERT INTO "auth_permission" VALUES(167,62,'view_applied','Can view policy in the cluster');
CREATE TABLE "auth_user" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "password" varchar(128) NOT NULL, "last_login" datetime NULL, "is_superuser" bool NOT NULL, "username" varchar(150) NOT NULL UNIQUE, "last_name" varchar(150) NOT NULL, "email" varchar(254) NOT NULL, "is_staff" bool NOT NULL, "is_active" bool NOT NULL, "date_joined" datetime NOT NULL, "first_name" varchar(150) NOT NULL);
CREATE TABLE "auth_user_groups" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "group_id" integer NOT NULL REFERENCES "auth_group" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "auth_user_user_permissions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "permission_id" integer NOT NULL REFERENCES "auth_permission" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "axes_accessattempt" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_agent" varchar(255) NOT NULL, "ip_address" char(39) NULL, "username" varchar(255) NULL, "http_accept" varchar(1025) NOT NULL, "path_info" varchar(255) NOT NULL, "attempt_time" datetime NOT NULL, "get_data" text NOT NULL, "post_data" text NOT NULL, "failures_since_start" integer unsigned NOT NULL CHECK ("failures_since_start" >= 0));
CREATE TABLE "axes_accessattemptexpiration" ("access_attempt_id" integer NOT NULL PRIMARY KEY REFERENCES "axes_accessattempt" ("id") DEFERRABLE INITIALLY DEFERRED, "expires_at" datetime NOT NULL);
CREATE TABLE "axes_accessfailurelog" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_agent" varchar(255) NOT NULL, "ip_address" char(39) NULL, "username" varchar(255) NULL, "http_accept" varchar(1025) NOT NULL, "path_info" varchar(255) NOT NULL, "attempt_time" datetime NOT NULL, "locked_out" bool NOT NULL);
CREATE TABLE "axes_accesslog" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "user_agent" varchar(255) NOT NULL, "ip_address" char(39) NULL, "username" varchar(255) NULL, "http_accept" varchar(1025) NOT NULL, "path_info" varchar(255) NOT NULL, "attempt_time" datetime NOT NULL, "logout_time" datetime NULL, "session_hash" varchar(64) NOT NULL);
CREATE TABLE "django_admin_log" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "object_id" text NULL, "object_repr" varchar(200) NOT NULL, "action_flag" smallint unsigned NOT NULL CHECK ("action_flag" >= 0), "change_message" text NOT NULL, "content_type_id" integer NULL REFERENCES "django_content_type" ("id") DEFERRABLE INITIALLY DEFERRED, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "action_time" datetime NOT NULL);
CREATE TABLE "django_content_type" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app_label" varchar(100) NOT NULL, "model" varchar(100) NOT NULL);
INSERT INTO "django_content_type" VALUES(1,'admin','logentry');
INSERT INTO "django_content_type" VALUES(2,'auth','permission');
INSERT INTO "django_content_type" VALUES(3,'auth','group');
INSERT INTO "django_content_type" VALUES(4,'auth','user');
INSERT INTO "django_content_type" VALUES(5,'contenttypes','contenttype');
INSERT INTO "django_content_type" VALUES(6,'sessions','session');
INSERT INTO "django_content_type" VALUES(7,'axes','accessattempt');
INSERT INTO "django_content_type" VALUES(8,'axes','accesslog');
INSERT INTO "django_content_type" VALUES(9,'axes','accessfailurelog');
INSERT INTO "django_content_type" VALUES(10,'axes','accessattemptexpiration');
INSERT INTO "django_content_type" VALUES(11,'account','emailaddress');
INSERT INTO "django_content_type" VALUES(12,'account','emailconfirmation');
INSERT INTO "django_content_type" VALUES(13,'socialaccount','socialaccount');
INSERT INTO "django_content_type" VALUES(14,'socialaccount','socialapp');
INSERT INTO "django_content_type" VALUES(15,'socialaccount','socialtoken');
INSERT INTO "django_content_type" VALUES(16,'people','changerecord');
INSERT INTO "django_content_type" VALUES(17,'people','profile');
INSERT INTO "django_content_type" VALUES(18,'people','token');
INSERT INTO "django_content_type" VALUES(19,'jobs','job');
INSERT INTO "django_content_type" VALUES(20,'store','entry');
INSERT INTO "django_content_type" VALUES(21,'store','installation');
INSERT INTO "django_content_type" VALUES(22,'store','release');
INSERT INTO "django_content_type" VALUES(23,'store','chain');
INSERT INTO "django_content_type" VALUES(24,'store','exceptionentry');
INSERT INTO "django_content_type" VALUES(25,'store','policy');
INSERT INTO "django_content_type" VALUES(26,'store','exceptionrequest');
INSERT INTO "django_content_type" VALUES(27,'store','revision');
INSERT INTO "django_content_type" VALUES(28,'store','releaseitem');
INSERT INTO "django_content_type" VALUES(29,'store','approval');
INSERT INTO "django_content_type" VALUES(30,'store','step');
INSERT INTO "django_content_type" VALUES(31,'log','gap');
INSERT INTO "django_content_type" VALUES(32,'log','hourlycalls');
INSERT INTO "django_content_type" VALUES(33,'log','hourlyfindings');
INSERT INTO "django_content_type" VALUES(34,'log','usage');
INSERT INTO "django_content_type" VALUES(35,'log','body');
INSERT INTO "django_content_type" VALUES(36,'log','decision');
INSERT INTO "django_content_type" VALUES(37,'log','receipt');
INSERT INTO "django_content_type" VALUES(38,'log','mention');
INSERT INTO "django_content_type" VALUES(39,'registration','monitor');
INSERT INTO "django_content_type" VALUES(40,'registration','registration');
INSERT INTO "django_content_type" VALUES(41,'registration','replica');
INSERT INTO "django_content_type" VALUES(42,'replay','replay');
INSERT INTO "django_content_type" VALUES(43,'replay','part');
INSERT INTO "django_content_type" VALUES(44,'playground','storedtest');
INSERT INTO "django_content_type" VALUES(45,'generation','made');
INSERT INTO "django_content_type" VALUES(46,'generation','generator');
INSERT INTO "django_content_type" VALUES(47,'generation','link');
INSERT INTO "django_content_type" VALUES(48,'generation','work');
INSERT INTO "django_content_type" VALUES(49,'findings','backlog');
INSERT INTO "django_content_type" VALUES(50,'findings','check');
INSERT INTO "django_content_type" VALUES(51,'findings','deferred');
INSERT INTO "django_content_type" VALUES(52,'findings','notice');
INSERT INTO "django_content_type" VALUES(53,'findings','subject');
INSERT INTO "django_content_type" VALUES(54,'findings','scan');
INSERT INTO "django_content_type" VALUES(55,'findings','finding');
INSERT INTO "django_content_type" VALUES(56,'reports','schedule');
INSERT INTO "django_content_type" VALUES(57,'reports','report');
INSERT INTO "django_content_type" VALUES(58,'reports','chunk');
INSERT INTO "django_content_type" VALUES(59,'following','comparison');
INSERT INTO "django_content_type" VALUES(60,'following','difference');
INSERT INTO "django_content_type" VALUES(61,'following','progress');
INSERT INTO "django_content_type" VALUES(62,'following','applied');
CREATE TABLE "django_migrations" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "app" varchar(255) NOT NULL, "name" varchar(255) NOT NULL, "applied" datetime NOT NULL);
INSERT INTO "django_migrations" VALUES(1,'contenttypes','0001_initial','2026-12-25 17:56:03.311087');
INSERT INTO "django_migrations" VALUES(2,'auth','0001_initial','2026-12-25 17:56:03.400004');
INSERT INTO "django_migrations" VALUES(3,'account','0001_initial','2026-12-25 17:56:03.467622');
INSERT INTO "django_migrations" VALUES(4,'account','0002_email_max_length','2026-12-25 17:56:03.496911');
INSERT INTO "django_migrations" VALUES(5,'account','0003_alter_emailaddress_create_unique_verified_email','2026-12-25 17:56:03.544234');
INSERT INTO "django_migrations" VALUES(6,'account','0004_alter_emailaddress_drop_unique_email','2026-12-25 17:56:03.581246');
INSERT INTO "django_migrations" VALUES(7,'account','0005_emailaddress_idx_upper_email','2026-12-25 17:56:03.599060');
INSERT INTO "django_migrations" VALUES(8,'account','0006_emailaddress_lower','2026-12-25 17:56:03.624258');
INSERT INTO "django_migrations" VALUES(9,'account','0007_emailaddress_idx_email','2026-12-25 17:56:03.721738');
INSERT INTO "django_migrations" VALUES(10,'account','0008_emailaddress_unique_primary_email_fixup','2026-12-25 17:56:03.748553');
INSERT INTO "django_migrations" VALUES(11,'account','0009_emailaddress_unique_primary_email','2026-12-25 17:56:03.765079');
INSERT INTO "django_migrations" VALUES(12,'admin','0001_initial','2026-12-25 17:56:03.828284');
INSERT INTO "django_migrations" VALUES(13,'admin','0002_logentry_remove_auto_add','2026-12-25 17:56:03.873399');
INSERT INTO "django_migrations" VALUES(14,'admin','0003_logentry_add_action_flag_choices','2026-12-25 17:56:03.889942');
INSERT INTO "django_migrations" VALUES(15,'contenttypes','0002_remove_content_type_name','2026-12-25 17:56:03.969828');
INSERT INTO "django_migrations" VALUES(16,'auth','0002_alter_permission_name_max_length','2026-12-25 17:56:04.024279');
INSERT INTO "django_migrations" VALUES(17,'auth','0003_alter_user_email_max_length','2026-12-25 17:56:04.048590');
INSERT INTO "django_migrations" VALUES(18,'auth','0004_alter_user_username_opts','2026-12-25 17:56:04.072149');
INSERT INTO "django_migrations" VALUES(19,'auth','0005_alter_user_last_login_null','2026-12-25 17:56:04.126683');
INSERT INTO "django_migrations" VALUES(20,'auth','0006_require_contenttypes_0002','2026-12-25 17:56:04.136414');
INSERT INTO "django_migrations" VALUES(21,'auth','0007_alter_validators_add_error_messages','2026-12-25 17:56:04.158417');
INSERT INTO "django_migrations" VALUES(22,'auth','0008_alter_user_username_max_length','2026-12-25 17:56:04.182673');
INSERT INTO "django_migrations" VALUES(23,'auth','0009_alter_user_last_name_max_length','2026-12-25 17:56:04.210511');
INSERT INTO "django_migrations" VALUES(24,'auth','0010_alter_group_name_max_length','2026-12-25 17:56:04.296357');
INSERT INTO "django_migrations" VALUES(25,'auth','0011_update_proxy_permissions','2026-12-25 17:56:04.319891');
INSERT INTO "django_migrations" VALUES(26,'auth','0012_alter_user_first_name_max_length','2026-12-25 17:56:04.346832');
INSERT INTO "django_migrations" VALUES(27,'axes','0001_initial','2026-12-25 17:56:04.360540');
INSERT INTO "django_migrations" VALUES(28,'axes','0002_auto_20151217_2044','2026-12-25 17:56:04.505052');
INSERT INTO "django_migrations" VALUES(29,'axes','0003_auto_20160322_0929','2026-12-25 17:56:04.578129');
INSERT INTO "django_migrations" VALUES(30,'axes','0004_auto_20181024_1538','2026-12-25 17:56:04.609165');
INSERT INTO "django_migrations" VALUES(31,'axes','0005_remove_accessattempt_trusted','2026-12-25 17:56:04.623062');
INSERT INTO "django_migrations" VALUES(32,'axes','0006_remove_accesslog_trusted','2026-12-25 17:56:04.642997');
INSERT INTO "django_migrations" VALUES(33,'axes','0007_alter_accessattempt_unique_together','2026-12-25 17:56:04.723129');
INSERT INTO "django_migrations" VALUES(34,'axes','0008_accessfailurelog','2026-12-25 17:56:04.743898');
INSERT INTO "django_migrations" VALUES(35,'axes','0009_add_session_hash','2026-12-25 17:56:04.760634');
INSERT INTO "django_migrations" VALUES(36,'axes','0010_accessattemptexpiration','2026-12-25 17:56:04.772747');
INSERT INTO "django_migrations" VALUES(37,'jobs','0001_initial','2026-12-25 17:56:04.788302');
INSERT INTO "django_migrations" VALUES(38,'findings','0001_initial','2026-12-25 17:56:04.854505');
INSERT INTO "django_migrations" VALUES(39,'following','0001_initial','2026-12-25 17:56:04.882902');
INSERT INTO "django_migrations" VALUES(40,'generation','0001_initial','2026-12-25 17:56:04.950437');
INSERT INTO "django_migrations" VALUES(41,'log','0001_initial','2026-12-25 17:56:05.034537');
INSERT INTO "django_migrations" VALUES(42,'people','0001_initial','2026-12-25 17:56:05.156207');
INSERT INTO "django_migrations" VALUES(43,'store','0001_initial','2026-12-25 17:56:05.805661');
INSERT INTO "django_migrations" VALUES(44,'playground','0001_initial','2026-12-25 17:56:05.860225');
INSERT INTO "django_migrations" VALUES(45,'registration','0001_initial','2026-12-25 17:56:05.893727');
INSERT INTO "django_migrations" VALUES(46,'replay','0001_initial','2026-12-25 17:56:06.019961');
INSERT INTO "django_migrations" VALUES(47,'reports','0001_initial','2026-12-25 17:56:06.166143');
INSERT INTO "django_migrations" VALUES(48,'sessions','0001_initial','2026-12-25 17:56:06.183821');
INSERT INTO "django_migrations" VALUES(49,'socialaccount','0001_initial','2026-12-25 17:56:06.364019');
INSERT INTO "django_migrations" VALUES(50,'socialaccount','0002_token_max_lengths','2026-12-25 17:56:06.523052');
INSERT INTO "django_migrations" VALUES(51,'socialaccount','0003_extra_data_default_dict','2026-12-25 17:56:06.595515');
INSERT INTO "django_migrations" VALUES(52,'socialaccount','0004_app_provider_id_settings','2026-12-25 17:56:06.753866');
INSERT INTO "django_migrations" VALUES(53,'socialaccount','0005_socialtoken_nullable_app','2026-12-25 17:56:06.829120');
INSERT INTO "django_migrations" VALUES(54,'socialaccount','0006_alter_socialaccount_extra_data','2026-12-25 17:56:06.894436');
CREATE TABLE "django_session" ("session_key" varchar(40) NOT NULL PRIMARY KEY, "session_data" text NOT NULL, "expire_date" datetime NOT NULL);
CREATE TABLE "findings_backlog" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "decisions" text NOT NULL);
CREATE TABLE "findings_check" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "step" text NOT NULL, "policy" text NOT NULL, "rule" text NOT NULL, "severity" varchar(16) NOT NULL, "annotations" text NOT NULL CHECK ((JSON_VALID("annotations") OR "annotations" IS NULL)), "active" bool NOT NULL, "scanned" bool NOT NULL);
INSERT INTO "findings_check" VALUES(1,'no-latest','ClusterPolicy.kyverno.io/no-latest','r','unrated','{}',1,1);
INSERT INTO "findings_check" VALUES(2,'team','ClusterPolicy.kyverno.io/team','check','unrated','{}',1,1);
INSERT INTO "findings_check" VALUES(3,'team','ClusterPolicy.kyverno.io/team','autogen-check','unrated','{}',1,1);
INSERT INTO "findings_check" VALUES(4,'team','ClusterPolicy.kyverno.io/team','autogen-cronjob-check','unrated','{}',1,1);
CREATE TABLE "findings_deferred" ("decision" char(32) NOT NULL PRIMARY KEY, "attempts" smallint unsigned NOT NULL CHECK ("attempts" >= 0));
CREATE TABLE "findings_finding" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "result" varchar(8) NOT NULL, "mode" varchar(16) NOT NULL, "message" text NOT NULL, "release" integer NOT NULL, "decision" char(32) NULL, "first_seen" datetime NOT NULL, "last_seen" datetime NOT NULL, "closed_at" datetime NULL, "closed_as" varchar(16) NOT NULL, "rule_id" bigint NOT NULL REFERENCES "findings_check" ("id") DEFERRABLE INITIALLY DEFERRED, "subject_id" varchar(32) NOT NULL REFERENCES "findings_subject" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "findings_finding" VALUES(1,'fail','audit','metadata.labels: name a team (expected a map, but it is not set)',1,'01a2ae588b2b9ea491976acb79712449','2026-12-25 17:56:08.107000','2026-12-25 17:56:08.107000',NULL,'',2,'f1615aab3369d199bd33c8b8e79f21e2');
CREATE TABLE "findings_notice" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "key" varchar(32) NOT NULL UNIQUE, "namespace" text NOT NULL, "event" text NOT NULL, "created_at" datetime NOT NULL, "sent_at" datetime NULL);
CREATE TABLE "findings_subject" ("id" varchar(32) NOT NULL PRIMARY KEY, "group" text NOT NULL, "version" text NOT NULL, "resource" text NOT NULL, "kind" text NOT NULL, "namespace" text NOT NULL, "name" text NOT NULL, "uid" text NOT NULL, "passed" text NOT NULL, "gone" bool NOT NULL, "admitted_at" datetime NULL, "scanned_at" datetime NULL, "seen_at" datetime NOT NULL);
INSERT INTO "findings_subject" VALUES('f1615aab3369d199bd33c8b8e79f21e2','','v1','pods','Pod','shop','stored-web-1','','1',0,'2026-12-25 17:56:08.107000',NULL,'2026-12-25 17:56:08.107000');
CREATE TABLE "following_applied" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "group" varchar(253) NOT NULL, "kind" varchar(63) NOT NULL, "namespace" varchar(63) NOT NULL, "name" varchar(253) NOT NULL, "state" varchar(16) NOT NULL, "message" text NOT NULL, "release" integer unsigned NULL CHECK ("release" >= 0), CONSTRAINT "one_applied" UNIQUE ("group", "kind", "namespace", "name"));
CREATE TABLE "following_comparison" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "release" integer unsigned NOT NULL CHECK ("release" >= 0), "agreed" integer unsigned NOT NULL CHECK ("agreed" >= 0), "differed" integer unsigned NOT NULL CHECK ("differed" >= 0), "excluded" integer unsigned NOT NULL CHECK ("excluded" >= 0), "made_at" datetime NOT NULL);
CREATE TABLE "following_difference" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "policy" text NOT NULL, "rule" text NOT NULL, "kind" text NOT NULL, "namespace" text NOT NULL, "name" text NOT NULL, "kyverno" varchar(16) NOT NULL, "gatehouse" varchar(16) NOT NULL, "message" text NOT NULL);
CREATE TABLE "following_progress" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "seen" varchar(64) NOT NULL, "changing_since" datetime NULL, "handled" varchar(64) NOT NULL, "definitions" text NOT NULL CHECK ((JSON_VALID("definitions") OR "definitions" IS NULL)), "with_settings" text NOT NULL CHECK ((JSON_VALID("with_settings") OR "with_settings" IS NULL)), "trouble" text NOT NULL, "seconds" real NOT NULL);
CREATE TABLE "generation_generator" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "policy" text NOT NULL, "rule" text NOT NULL, "digest" varchar(32) NOT NULL, "synchronize" bool NOT NULL, "cleans_up" bool NOT NULL, "removed" bool NOT NULL, "since" datetime NOT NULL, "swept" bool NOT NULL, "owes_existing" bool NOT NULL, "owes_adoption" bool NOT NULL, CONSTRAINT "one_generator_a_rule" UNIQUE ("policy", "rule"));
CREATE TABLE "generation_link" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "address" text NOT NULL CHECK ((JSON_VALID("address") OR "address" IS NULL)), "uid" varchar(64) NOT NULL, "version" varchar(32) NOT NULL, "request" text NOT NULL CHECK ((JSON_VALID("request") OR "request" IS NULL)), "digest" varchar(32) NOT NULL, "evaluated_at" datetime NULL, "sources" text NOT NULL CHECK ((JSON_VALID("sources") OR "sources" IS NULL)), "noticed" varchar(32) NOT NULL, "generator_id" bigint NOT NULL REFERENCES "generation_generator" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_link_a_trigger" UNIQUE ("generator_id", "uid"));
CREATE TABLE "generation_link_made" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "link_id" bigint NOT NULL REFERENCES "generation_link" ("id") DEFERRABLE INITIALLY DEFERRED, "made_id" bigint NOT NULL REFERENCES "generation_made" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "generation_made" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "address" text NOT NULL CHECK ((JSON_VALID("address") OR "address" IS NULL)), "uid" varchar(64) NOT NULL, "version" varchar(32) NOT NULL, "key" varchar(32) NOT NULL UNIQUE, "policy" text NOT NULL, "confined" bool NOT NULL, "owned" bool NOT NULL, "receipt" varchar(32) NOT NULL, "content" varchar(32) NOT NULL, "metadata_keys" text NOT NULL CHECK ((JSON_VALID("metadata_keys") OR "metadata_keys" IS NULL)), "source" text NULL CHECK ((JSON_VALID("source") OR "source" IS NULL)), "depth" smallint unsigned NOT NULL CHECK ("depth" >= 0));
CREATE TABLE "generation_work" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(32) NOT NULL, "data" text NOT NULL CHECK ((JSON_VALID("data") OR "data" IS NULL)), "trigger_uid" varchar(64) NOT NULL, "step" text NOT NULL, "namespace" text NOT NULL, "subject" text NOT NULL, "bulk" bool NOT NULL, "attempts" smallint unsigned NOT NULL CHECK ("attempts" >= 0), "error" text NOT NULL, "created_at" datetime NOT NULL, "due_at" datetime NULL, "generator_id" bigint NULL REFERENCES "generation_generator" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "jobs_job" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(64) NOT NULL, "arguments" text NOT NULL CHECK ((JSON_VALID("arguments") OR "arguments" IS NULL)), "requested_by" varchar(253) NOT NULL, "periodic" bool NOT NULL, "slow" bool NOT NULL, "state" varchar(16) NOT NULL, "attempts" smallint unsigned NOT NULL CHECK ("attempts" >= 0), "done" bigint unsigned NOT NULL CHECK ("done" >= 0), "total" bigint unsigned NULL CHECK ("total" >= 0), "checkpoint" text NOT NULL CHECK ((JSON_VALID("checkpoint") OR "checkpoint" IS NULL)), "result" text NOT NULL CHECK ((JSON_VALID("result") OR "result" IS NULL)), "error" text NOT NULL, "created_at" datetime NOT NULL, "touched_at" datetime NOT NULL, "finished_at" datetime NULL);
INSERT INTO "jobs_job" VALUES(1,'register','{}','',0,0,'queued',0,0,NULL,'{}','{}','','2026-12-25 17:56:08.064337','2026-12-25 17:56:08.064346',NULL);
INSERT INTO "jobs_job" VALUES(2,'findings','{}','',0,0,'done',1,3,3,'{}','{"decisions": 3}','','2026-12-25 17:56:08.130090','2026-12-25 17:56:08.184977','2026-12-25 17:56:08.192066');
CREATE TABLE "log_body" ("digest" BLOB NOT NULL PRIMARY KEY, "denied" bool NOT NULL, "used_at" bigint NOT NULL, "size" integer NOT NULL, "data" BLOB NOT NULL);
INSERT INTO "log_body" VALUES(X'F81836BCE11D5B3B0B47A882790E0C80A3E1ACD7',1,1798221368108,255,X'0128B52FFD20F1ED0300E2C5131880B76DD018DD32BDF43FFF7C968EC19AB5C7614B3768EE0883C4291D5249AC3BF006227765894D5E61F371B53877F109456C5E17DFACB59D3C03039A839E3DA1700C7B959611207506A0C7C5E8010F0077709DC7A675A0C1D4053D2C482E1234928DFC58F3E44A71946BD051F124560C932AC8256A1CE12582');
INSERT INTO "log_body" VALUES(X'D567B456B4E297DEE683623FD611D8734DB4401F',0,1798221368108,221,X'0128B52FFD207BDD0200A244101790B53A20EB49C257F8CF0F3F0BF6CF6D857F339FFF5C0244A0EF21D752A767D1DC53AB445AFA9E9AC5B7B4858C24E432D9EE0470981BBEC8867BC14029D453E70700C195E224D7D0509914560C8B2A12A820B747288820');
INSERT INTO "log_body" VALUES(X'79B3C37A1C9DF936BF4DF6FCC41EDEE0D79DAE0F',0,1798221368108,255,X'0128B52FFD20F1ED0300E2C5131880B76DD018DD32BDF43FFF7C968EC19AB5C7614B3768EE0883C426AF5049AC3BF00622776589533A64F371B53877F109456C5E17DFACB59D3C03039A839E3DA1700C7B959611207506A0C7C5E8010F0077709DC7A675A0C1D4053D2C482E1234928DFC58F3E44A71946BD051F124560C932AC8256A1CE12582');
INSERT INTO "log_body" VALUES(X'280F931437078F5D69BA8145D30DB72A3268C455',0,1798221368108,177,X'0128B52FFD609C01750100F073746F7265642D7765622D3173686F70222C6E6F7465223A22C3A9227D7D04005372D599269102487B5E506420');
INSERT INTO "log_body" VALUES(X'D5F1C9D84307673517167C8A4D12CB5379A5AF04',0,1798221368108,175,X'0128B52FFD609A01650100A06170706E67696E783A312E3237686F737478227D07005470552C95E480DC500A398E09D981458101BF2180');
CREATE TABLE "log_decision" ("id" char(32) NOT NULL PRIMARY KEY, "uid" varchar(317) NOT NULL, "phase" varchar(16) NOT NULL, "release" integer NOT NULL, "allowed" bool NOT NULL, "message" varchar(1000) NOT NULL, "operation" varchar(16) NOT NULL, "group" varchar(317) NOT NULL, "resource" varchar(317) NOT NULL, "subresource" varchar(317) NOT NULL, "kind" varchar(317) NOT NULL, "namespace" varchar(317) NOT NULL, "name" varchar(317) NOT NULL, "generate_name" varchar(317) NOT NULL, "user" varchar(317) NOT NULL, "dry_run" bool NOT NULL, "patched" bool NOT NULL, "warned" bool NOT NULL, "audited" bool NOT NULL, "erred" bool NOT NULL, "microseconds" bigint NOT NULL, "size" integer NOT NULL, "digests" BLOB NOT NULL, "detail" BLOB NOT NULL);
INSERT INTO "log_decision" VALUES('01a2ae588b228efbaff2aafed80dc041','59ae6b7e9941bdde','mutate',1,1,'','CREATE','','pods','','Pod','shop','','stored-web-','',0,1,0,0,0,6571,1110,X'D567B456B4E297DEE683623FD611D8734DB4401F',X'0128B52FFD6016023D060062C5131980A90E585AC560655F1F8978CE6754882F03C9C657B011392CCFD8278529A441E91F9511776012C0DD860BBD9F3D2A04382BF19CE1B9B7F5589491B28CE8C3D826781F0CDED523C864A5895B0E022A2010468831E63E6BE543274686C0201E19448D9922B982405400B67C8FA240CD1E40DAC5488034057CDD5076065473A3CAC338CA1D482306DAC45CD766DF5CF6C067D0CE16009B4F1E1980DB80CF69B0A38EF0C861231B866EC09444806F033D64D0730B67100C331360CA0055CBF2BA01461181');
INSERT INTO "log_decision" VALUES('01a2ae588b2b9ea491976acb79712449','94620ea7a2d6cf4a','validate',1,1,'[team/check] metadata.labels: name a team (expected a map, but it is not set)','CREATE','','pods','','Pod','shop','stored-web-1','','',0,0,0,1,0,225,1189,X'79B3C37A1C9DF936BF4DF6FCC41EDEE0D79DAE0F280F931437078F5D69BA8145D30DB72A3268C455D5F1C9D84307673517167C8A4D12CB5379A5AF04',X'0128B52FFD602E024D06005206171C608B73E894D0E0A5B70991FD7D8F0A80384D6DE33A3DBC200800103C93E34C4B01F2B1F9A4C6A81935194F17B4ABDB9ED0A1E3489D9F75EF2CD510782C8620308B61ED1DE05344C592E78DA47DF1327A49404D533CF0054AB314022620101C4210997C7E5484A1558B4D46902B0674ECC0A015006398D740AC390C39D45082F4851BB8B3C0181B14CE206D6EE027805582336D012F3E8564C06E034A4D832377228408908EDF688EA135604A22C0B7819E61D0A7857308869909306580AA6579DD00A3A840');
INSERT INTO "log_decision" VALUES('01a2ae588b2c9d9271cb27cca2959a34','d0bed4d3a954cf70','validate',1,0,'[no-latest/r] spec.containers[0].image: not allowed (expected "!*:latest", found "nginx:latest")','CREATE','','pods','','Pod','shop','stored-latest','','',0,0,0,0,0,101,1245,X'F81836BCE11D5B3B0B47A882790E0C80A3E1ACD7',X'0128B52FFD608D027507001247191C606D1B50D0C9090AF5C0E94CF75B2187C03B3571A03766676610A4F0B1B58854A08C25BF883789940D00CA92FB99864F07925BE2CE6DBEBF5C859696094A8B42EA105B5CCF73301E84BBBAF4B1FDEC0AE80DE7D711B821FE4E42348C6248AC62857B91383020101401318CBC07E2FDC82315413E0900A2017309680FB776773C56D2DDBA46D021F4A5005531C49E0691271E9881730A4CB341AF0CA4B466A877053FC5E9EAA09C301CD70046032E7579A15B2840409F80416F3E8666D0AE06964E032475546871B0F2C08D66188A01532C01BE0DF4CCA09F16CE20186627C01403542DCBEB0618050302');
INSERT INTO "log_decision" VALUES('01a2ae588b2cac03f252a0e2077ca75e','stored-huge','validate',1,0,'it is too large','','','','','','','','','',0,0,0,0,0,0,747,X'',X'0128B52FFD2078B50000105D7D0740005873BB0A96112D2DFADAA15A03462102');
CREATE TABLE "log_gap" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "reason" varchar(16) NOT NULL, "source" varchar(317) NOT NULL, "first" datetime NOT NULL, "last" datetime NOT NULL, "allowed" bigint NOT NULL, "denied" bigint NOT NULL);
CREATE TABLE "log_hourlycalls" ("hour" datetime NOT NULL, "namespace" varchar(317) NOT NULL, "phase" varchar(16) NOT NULL, "result" varchar(16) NOT NULL, "up_to_microseconds" bigint NOT NULL, "count" bigint NOT NULL, "microseconds" bigint NOT NULL, PRIMARY KEY ("hour", "namespace", "phase", "result", "up_to_microseconds"));
INSERT INTO "log_hourlycalls" VALUES('2026-12-25 17:00:00','shop','mutate','patched',10000,1,6571);
INSERT INTO "log_hourlycalls" VALUES('2026-12-25 17:00:00','shop','validate','audited',1000,1,225);
INSERT INTO "log_hourlycalls" VALUES('2026-12-25 17:00:00','shop','validate','denied',1000,1,101);
INSERT INTO "log_hourlycalls" VALUES('2026-12-25 17:00:00','','validate','denied',1000,1,0);
CREATE TABLE "log_hourlyfindings" ("hour" datetime NOT NULL, "namespace" varchar(317) NOT NULL, "step" varchar(317) NOT NULL, "policy" varchar(317) NOT NULL, "rule" varchar(317) NOT NULL, "mode" varchar(16) NOT NULL, "what" varchar(16) NOT NULL, "lifted_by" varchar(317) NOT NULL, "count" bigint NOT NULL, PRIMARY KEY ("hour", "namespace", "step", "policy", "rule", "mode", "what", "lifted_by"));
INSERT INTO "log_hourlyfindings" VALUES('2026-12-25 17:00:00','shop','add-tier','ClusterPolicy.kyverno.io/add-tier','r','enforce','patch','',1);
INSERT INTO "log_hourlyfindings" VALUES('2026-12-25 17:00:00','shop','team','ClusterPolicy.kyverno.io/team','check','audit','fail','',1);
INSERT INTO "log_hourlyfindings" VALUES('2026-12-25 17:00:00','shop','no-latest','ClusterPolicy.kyverno.io/no-latest','r','enforce','fail','',1);
CREATE TABLE "log_mention" ("step" varchar(317) NOT NULL, "decision_id" char(32) NOT NULL, PRIMARY KEY ("decision_id", "step"));
INSERT INTO "log_mention" VALUES('add-tier','01a2ae588b228efbaff2aafed80dc041');
INSERT INTO "log_mention" VALUES('team','01a2ae588b2b9ea491976acb79712449');
INSERT INTO "log_mention" VALUES('no-latest','01a2ae588b2c9d9271cb27cca2959a34');
CREATE TABLE "log_receipt" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(64) NOT NULL, "stored_at" datetime NOT NULL, CONSTRAINT "log_receipt_name" UNIQUE ("name"));
INSERT INTO "log_receipt" VALUES(1,'01a2ae588b2390dec6a3410cd41d84e7.allowed','2026-12-25 17:56:08.110410');
INSERT INTO "log_receipt" VALUES(2,'01a2ae588b2c460c836d0af78e228ec2.denied','2026-12-25 17:56:08.110410');
CREATE TABLE "log_usage" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "size" bigint NOT NULL);
INSERT INTO "log_usage" VALUES(1,5374);
CREATE TABLE "people_changerecord" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "at" datetime NOT NULL, "who" varchar(253) NOT NULL, "token" varchar(100) NOT NULL, "action" varchar(32) NOT NULL, "subject" varchar(32) NOT NULL, "name" text NOT NULL, "before" text NOT NULL, "after" text NOT NULL);
INSERT INTO "people_changerecord" VALUES(1,'2026-12-25 17:56:07.991024','root (command line)','','added','draft','ClusterPolicy/team','','apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: team
  annotations: {}
spec:
  rules:
  - name: check
    match:
      any:
      - resources:
          kinds:
          - Pod
    validate:
      failureAction: Audit
      message: name a team
      pattern:
        metadata:
          labels:
            team: ?*');
INSERT INTO "people_changerecord" VALUES(2,'2026-12-25 17:56:07.999113','root (command line)','','added','draft','ClusterPolicy/add-tier','','apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: add-tier
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
  - name: r
    match:
      any:
      - resources:
          kinds:
          - Pod
    mutate:
      patchStrategicMerge:
        metadata:
          labels:
            +(tier): web');
INSERT INTO "people_changerecord" VALUES(3,'2026-12-25 17:56:08.010725','root (command line)','','added','draft','ClusterPolicy/no-latest','','apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-latest
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
  - name: r
    match:
      any:
      - resources:
          kinds:
          - Pod
    validate:
      failureAction: Enforce
      message: not allowed
      pattern:
        spec:
          containers:
          - image: ''!*:latest''');
INSERT INTO "people_changerecord" VALUES(4,'2026-12-25 17:56:08.047048','root (command line)','','published','release','1','release: 0
revisions: []
','release: 1
revisions:
- ClusterPolicy/add-tier, revision 1
- ClusterPolicy/no-latest, revision 1
- ClusterPolicy/team, revision 1
route: emergency
');
CREATE TABLE "people_profile" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "role" varchar(16) NOT NULL, "namespaces" text NOT NULL CHECK ((JSON_VALID("namespaces") OR "namespaces" IS NULL)), "user_id" integer NOT NULL UNIQUE REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "people_token" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(100) NOT NULL, "digest" varchar(64) NOT NULL UNIQUE, "source" varchar(63) NOT NULL, "reviewed" bool NOT NULL, "created_at" datetime NOT NULL, "expires_at" datetime NOT NULL, "used_at" datetime NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "playground_storedtest" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "revision" integer unsigned NOT NULL CHECK ("revision" >= 0), "name" varchar(500) NOT NULL, "namespace" varchar(317) NOT NULL, "request_json" text NOT NULL, "facts_json" text NOT NULL, "verdict" varchar(16) NOT NULL, "patch_json" text NOT NULL, "author" varchar(253) NOT NULL, "created_at" datetime NOT NULL, "entry_id" bigint NOT NULL REFERENCES "store_entry" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "registration_monitor" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "probed_at" datetime NOT NULL, "misses" integer unsigned NOT NULL CHECK ("misses" >= 0), "cause" text NOT NULL);
CREATE TABLE "registration_registration" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "state" varchar(16) NOT NULL, "detail" text NOT NULL, "release" integer unsigned NULL CHECK ("release" >= 0), "warnings" text NOT NULL CHECK ((JSON_VALID("warnings") OR "warnings" IS NULL)), "checked_at" datetime NOT NULL, "changed_at" datetime NULL);
CREATE TABLE "registration_replica" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "name" varchar(253) NOT NULL UNIQUE, "release" integer unsigned NOT NULL CHECK ("release" >= 0), "seen_at" datetime NOT NULL);
CREATE TABLE "replay_part" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "existing" bool NOT NULL, "first" char(32) NULL, "last" char(32) NULL, "size" integer unsigned NOT NULL CHECK ("size" >= 0), "done" bool NOT NULL, "found_json" text NOT NULL, "job_id" bigint NULL REFERENCES "jobs_job" ("id") DEFERRABLE INITIALLY DEFERRED, "replay_id" bigint NOT NULL REFERENCES "replay_replay" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "replay_replay" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "base" integer unsigned NOT NULL CHECK ("base" >= 0), "documents_json" text NOT NULL, "since" datetime NULL, "namespaces" text NULL CHECK ((JSON_VALID("namespaces") OR "namespaces" IS NULL)), "live" bool NOT NULL, "existing" bool NOT NULL, "requested_by" varchar(253) NOT NULL, "created_at" datetime NOT NULL, "result_json" text NOT NULL, "job_id" bigint NULL REFERENCES "jobs_job" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "replay_replay_revisions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "replay_id" bigint NOT NULL REFERENCES "replay_replay" ("id") DEFERRABLE INITIALLY DEFERRED, "revision_id" bigint NOT NULL REFERENCES "store_revision" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "reports_chunk" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "data" BLOB NOT NULL, "report_id" bigint NOT NULL);
CREATE TABLE "reports_report" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(16) NOT NULL, "format" varchar(16) NOT NULL, "namespaces" text NULL CHECK ((JSON_VALID("namespaces") OR "namespaces" IS NULL)), "requested_by" varchar(253) NOT NULL, "since" datetime NULL, "until" datetime NULL, "created_at" datetime NOT NULL, "cluster" text NOT NULL, "size" bigint NULL, "job_id" bigint NULL REFERENCES "jobs_job" ("id") DEFERRABLE INITIALLY DEFERRED, "schedule_id" bigint NULL REFERENCES "reports_schedule" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "reports_schedule" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "kind" varchar(16) NOT NULL, "format" varchar(16) NOT NULL, "namespaces" text NULL CHECK ((JSON_VALID("namespaces") OR "namespaces" IS NULL)), "requested_by" varchar(253) NOT NULL, "name" varchar(100) NOT NULL UNIQUE, "every" varchar(8) NOT NULL, "enabled" bool NOT NULL, "covered_until" datetime NULL);
CREATE TABLE "socialaccount_socialaccount" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "provider" varchar(200) NOT NULL, "uid" varchar(191) NOT NULL, "last_login" datetime NOT NULL, "date_joined" datetime NOT NULL, "user_id" integer NOT NULL REFERENCES "auth_user" ("id") DEFERRABLE INITIALLY DEFERRED, "extra_data" text NOT NULL CHECK ((JSON_VALID("extra_data") OR "extra_data" IS NULL)));
CREATE TABLE "socialaccount_socialapp" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "provider" varchar(30) NOT NULL, "name" varchar(40) NOT NULL, "client_id" varchar(191) NOT NULL, "secret" varchar(191) NOT NULL, "key" varchar(191) NOT NULL, "provider_id" varchar(200) NOT NULL, "settings" text NOT NULL CHECK ((JSON_VALID("settings") OR "settings" IS NULL)));
CREATE TABLE "socialaccount_socialtoken" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "token" text NOT NULL, "token_secret" text NOT NULL, "expires_at" datetime NULL, "account_id" integer NOT NULL REFERENCES "socialaccount_socialaccount" ("id") DEFERRABLE INITIALLY DEFERRED, "app_id" integer NULL REFERENCES "socialaccount_socialapp" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "store_approval" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "base" integer unsigned NOT NULL CHECK ("base" >= 0), "state" varchar(16) NOT NULL, "note" varchar(500) NOT NULL, "requested_by" varchar(253) NOT NULL, "requested_at" datetime NOT NULL, "decided_by" varchar(253) NOT NULL, "decided_at" datetime NULL, "comment" varchar(500) NOT NULL);
CREATE TABLE "store_approval_revisions" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "approval_id" bigint NOT NULL REFERENCES "store_approval" ("id") DEFERRABLE INITIALLY DEFERRED, "revision_id" bigint NOT NULL REFERENCES "store_revision" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "store_entry" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "role" varchar(16) NOT NULL, "group" varchar(253) NOT NULL, "kind" varchar(63) NOT NULL, "namespace" varchar(63) NOT NULL, "name" varchar(253) NOT NULL, "source" varchar(63) NOT NULL, "draft_id" bigint NULL REFERENCES "store_revision" ("id") DEFERRABLE INITIALLY DEFERRED, "waiting_id" bigint NULL REFERENCES "store_revision" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_entry" UNIQUE ("group", "kind", "namespace", "name"));
INSERT INTO "store_entry" VALUES(1,'policy','kyverno.io','ClusterPolicy','','team','',1,NULL);
INSERT INTO "store_entry" VALUES(2,'policy','kyverno.io','ClusterPolicy','','add-tier','',2,NULL);
INSERT INTO "store_entry" VALUES(3,'policy','kyverno.io','ClusterPolicy','','no-latest','',3,NULL);
CREATE TABLE "store_exceptionrequest" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "decision" char(32) NOT NULL, "kind" varchar(317) NOT NULL, "namespace" varchar(317) NOT NULL, "name" varchar(317) NOT NULL, "lifts" text NOT NULL CHECK ((JSON_VALID("lifts") OR "lifts" IS NULL)), "reason" text NOT NULL, "owner" varchar(253) NOT NULL, "ends" date NOT NULL, "state" varchar(16) NOT NULL, "requested_by" varchar(253) NOT NULL, "requested_at" datetime NOT NULL, "decided_by" varchar(253) NOT NULL, "decided_at" datetime NULL, "comment" varchar(500) NOT NULL, "entry_id" bigint NULL REFERENCES "store_entry" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE TABLE "store_installation" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "key" varchar(32) NOT NULL, "allowed_hosts" text NOT NULL CHECK ((JSON_VALID("allowed_hosts") OR "allowed_hosts" IS NULL)), "exclusions" text NULL CHECK ((JSON_VALID("exclusions") OR "exclusions" IS NULL)), "recorded_kinds" text NOT NULL CHECK ((JSON_VALID("recorded_kinds") OR "recorded_kinds" IS NULL)), "skip_rules" text NOT NULL CHECK ((JSON_VALID("skip_rules") OR "skip_rules" IS NULL)), "approval_required" bool NOT NULL, "pinned_by" varchar(253) NOT NULL);
INSERT INTO "store_installation" VALUES(1,'e306ed9f4c','[]',NULL,'[]','[]',0,'');
CREATE TABLE "store_release" ("number" integer unsigned NOT NULL PRIMARY KEY CHECK ("number" >= 0), "author" varchar(253) NOT NULL, "note" varchar(500) NOT NULL, "approver" varchar(253) NOT NULL, "route" varchar(16) NOT NULL, "lowered" text NOT NULL CHECK ((JSON_VALID("lowered") OR "lowered" IS NULL)), "restores" integer unsigned NULL CHECK ("restores" >= 0), "created_at" datetime NOT NULL);
INSERT INTO "store_release" VALUES(1,'root (command line)','','','emergency','{}',NULL,'2026-12-25 17:56:08.045784');
CREATE TABLE "store_releaseitem" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "chained" bool NOT NULL, "release_id" integer NOT NULL REFERENCES "store_release" ("number") DEFERRABLE INITIALLY DEFERRED, "revision_id" bigint NOT NULL REFERENCES "store_revision" ("id") DEFERRABLE INITIALLY DEFERRED);
INSERT INTO "store_releaseitem" VALUES(1,0,1,1);
INSERT INTO "store_releaseitem" VALUES(2,0,1,2);
INSERT INTO "store_releaseitem" VALUES(3,0,1,3);
CREATE TABLE "store_revision" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "number" integer unsigned NOT NULL CHECK ("number" >= 0), "text" text NOT NULL, "body" text NOT NULL, "settings" text NOT NULL CHECK ((JSON_VALID("settings") OR "settings" IS NULL)), "author" varchar(253) NOT NULL, "created_at" datetime NOT NULL, "entry_id" bigint NOT NULL REFERENCES "store_entry" ("id") DEFERRABLE INITIALLY DEFERRED, CONSTRAINT "one_revision" UNIQUE ("entry_id", "number"));
INSERT INTO "store_revision" VALUES(1,1,'apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: team
  annotations: {}
spec:
  rules:
  - name: check
    match:
      any:
      - resources:
          kinds:
          - Pod
    validate:
      failureAction: Audit
      message: name a team
      pattern:
        metadata:
          labels:
            team: ?*
','{"apiVersion":"kyverno.io/v1","kind":"ClusterPolicy","metadata":{"name":"team","annotations":{}},"spec":{"rules":[{"name":"check","match":{"any":[{"resources":{"kinds":["Pod"]}}]},"validate":{"failureAction":"Audit","message":"name a team","pattern":{"metadata":{"labels":{"team":"?*"}}}}}]}}','{}','root (command line)','2026-12-25 17:56:07.989635',1);
INSERT INTO "store_revision" VALUES(2,1,'apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: add-tier
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
  - name: r
    match:
      any:
      - resources:
          kinds:
          - Pod
    mutate:
      patchStrategicMerge:
        metadata:
          labels:
            +(tier): web
','{"apiVersion":"kyverno.io/v1","kind":"ClusterPolicy","metadata":{"name":"add-tier","annotations":{"pod-policies.kyverno.io/autogen-controllers":"none"}},"spec":{"rules":[{"name":"r","match":{"any":[{"resources":{"kinds":["Pod"]}}]},"mutate":{"patchStrategicMerge":{"metadata":{"labels":{"+(tier)":"web"}}}}}]}}','{}','root (command line)','2026-12-25 17:56:07.998364',2);
INSERT INTO "store_revision" VALUES(3,1,'apiVersion: kyverno.io/v1
kind: ClusterPolicy
metadata:
  name: no-latest
  annotations:
    pod-policies.kyverno.io/autogen-controllers: none
spec:
  rules:
  - name: r
    match:
      any:
      - resources:
          kinds:
          - Pod
    validate:
      failureAction: Enforce
      message: not allowed
      pattern:
        spec:
          containers:
          - image: ''!*:latest''
','{"apiVersion":"kyverno.io/v1","kind":"ClusterPolicy","metadata":{"name":"no-latest","annotations":{"pod-policies.kyverno.io/autogen-controllers":"none"}},"spec":{"rules":[{"name":"r","match":{"any":[{"resources":{"kinds":["Pod"]}}]},"validate":{"failureAction":"Enforce","message":"not allowed","pattern":{"spec":{"containers":[{"image":"!*:latest"}]}}}}]}}','{}','root (command line)','2026-12-25 17:56:08.009895',3);
CREATE TABLE "store_step" ("id" integer NOT NULL PRIMARY KEY AUTOINCREMENT, "position" integer unsigned NOT NULL CHECK ("position" >= 0), "plugin" varchar(253) NOT NULL, "policy" varchar(700) NOT NULL, "name" varchar(253) NOT NULL, "config" text NOT NULL, "mode" varchar(16) NOT NULL, "namespace_modes" text NOT NULL, "failure_policy" varchar(16) NOT NULL, "chain_id" bigint NOT NULL REFERENCES "store_entry" ("id") DEFERRABLE INITIALLY DEFERRED);
CREATE UNIQUE INDEX "auth_group_permissions_group_id_permission_id_0cd325b0_uniq" ON "auth_group_permissions" ("group_id", "permission_id");
CREATE INDEX "auth_group_permissions_group_id_b120cbf9" ON "auth_group_permissions" ("group_id");
CREATE INDEX "auth_group_permissions_permission_id_84c5c92e" ON "auth_group_permissions" ("permission_id");
CREATE UNIQUE INDEX "auth_user_groups_user_id_group_id_94350c0c_uniq" ON "auth_user_groups" ("user_id", "group_id");
CREATE INDEX "auth_user_groups_user_id_6a12ed8b" ON "auth_user_groups" ("user_id");
CREATE INDEX "auth_user_groups_group_id_97559544" ON "auth_user_groups" ("group_id");
CREATE UNIQUE INDEX "auth_user_user_permissions_user_id_permission_id_14a6b632_uniq" ON "auth_user_user_permissions" ("user_id", "permission_id");
CREATE INDEX "auth_user_user_permissions_user_id_a95ead1b" ON "auth_user_user_permissions" ("user_id");
CREATE INDEX "auth_user_user_permissions_permission_id_1fbb5f2c" ON "auth_user_user_permissions" ("permission_id");
CREATE INDEX "account_emailconfirmation_email_address_id_5b7f8c58" ON "account_emailconfirmation" ("email_address_id");
CREATE UNIQUE INDEX "account_emailaddress_user_id_email_987c8728_uniq" ON "account_emailaddress" ("user_id", "email");
CREATE UNIQUE INDEX "unique_verified_email" ON "account_emailaddress" ("email") WHERE "verified";
CREATE INDEX "account_emailaddress_user_id_2c513194" ON "account_emailaddress" ("user_id");
CREATE INDEX "account_emailaddress_email_03be32b2" ON "account_emailaddress" ("email");
CREATE UNIQUE INDEX "unique_primary_email" ON "account_emailaddress" ("user_id", "primary") WHERE "primary";
CREATE INDEX "django_admin_log_content_type_id_c4bce8eb" ON "django_admin_log" ("content_type_id");
CREATE INDEX "django_admin_log_user_id_c564eba6" ON "django_admin_log" ("user_id");
CREATE UNIQUE INDEX "django_content_type_app_label_model_76bd3d3b_uniq" ON "django_content_type" ("app_label", "model");
CREATE UNIQUE INDEX "auth_permission_content_type_id_codename_01ab375a_uniq" ON "auth_permission" ("content_type_id", "codename");
CREATE INDEX "auth_permission_content_type_id_2f476e4b" ON "auth_permission" ("content_type_id");
CREATE INDEX "axes_accessattempt_user_agent_ad89678b" ON "axes_accessattempt" ("user_agent");
CREATE INDEX "axes_accessattempt_ip_address_10922d9c" ON "axes_accessattempt" ("ip_address");
CREATE INDEX "axes_accessattempt_username_3f2d4ca0" ON "axes_accessattempt" ("username");
CREATE UNIQUE INDEX "axes_accessattempt_username_ip_address_user_agent_8ea22282_uniq" ON "axes_accessattempt" ("username", "ip_address", "user_agent");
CREATE INDEX "axes_accessfailurelog_user_agent_ea145dda" ON "axes_accessfailurelog" ("user_agent");
CREATE INDEX "axes_accessfailurelog_ip_address_2e9f5a7f" ON "axes_accessfailurelog" ("ip_address");
CREATE INDEX "axes_accessfailurelog_username_a8b7e8a4" ON "axes_accessfailurelog" ("username");
CREATE INDEX "axes_accesslog_user_agent_0e659004" ON "axes_accesslog" ("user_agent");
CREATE INDEX "axes_accesslog_ip_address_86b417e5" ON "axes_accesslog" ("ip_address");
CREATE INDEX "axes_accesslog_username_df93064b" ON "axes_accesslog" ("username");
CREATE INDEX "jobs_job_state_2b52d5_idx" ON "jobs_job" ("state", "touched_at");
CREATE INDEX "jobs_job_name_a829cf_idx" ON "jobs_job" ("name", "id" DESC);
CREATE INDEX "findings_notice_sent_at_9e1b4dcc" ON "findings_notice" ("sent_at");
CREATE INDEX "findings_subject_namespace_4d7344b4" ON "findings_subject" ("namespace");
CREATE UNIQUE INDEX "one_open" ON "findings_finding" ("subject_id", "rule_id") WHERE "closed_at" IS NULL;
CREATE INDEX "findings_finding_closed_at_18c7aa2d" ON "findings_finding" ("closed_at");
CREATE INDEX "findings_finding_rule_id_fff65e6b" ON "findings_finding" ("rule_id");
CREATE INDEX "findings_finding_subject_id_71df759a" ON "findings_finding" ("subject_id");
CREATE INDEX "generation_made_uid_c4433e9b" ON "generation_made" ("uid");
CREATE INDEX "generation_link_uid_e2e9cc43" ON "generation_link" ("uid");
CREATE INDEX "generation_link_generator_id_cd138857" ON "generation_link" ("generator_id");
CREATE UNIQUE INDEX "generation_link_made_link_id_made_id_b168a3c2_uniq" ON "generation_link_made" ("link_id", "made_id");
CREATE INDEX "generation_link_made_link_id_11aca48f" ON "generation_link_made" ("link_id");
CREATE INDEX "generation_link_made_made_id_783351d0" ON "generation_link_made" ("made_id");
CREATE INDEX "generation_work_generator_id_ab7b29b4" ON "generation_work" ("generator_id");
CREATE INDEX "generation__bulk_c3682e_idx" ON "generation_work" ("bulk", "due_at");
CREATE INDEX "generation__trigger_8cc696_idx" ON "generation_work" ("trigger_uid");
CREATE INDEX "log_gap_last_fd1875f2" ON "log_gap" ("last");
CREATE INDEX "log_body_allowed" ON "log_body" ("used_at") WHERE NOT "denied";
CREATE INDEX "log_body_denied" ON "log_body" ("used_at") WHERE "denied";
CREATE INDEX "log_decision_namespace" ON "log_decision" ("namespace", "id");
CREATE INDEX "log_decision_kind" ON "log_decision" ("kind", "id");
CREATE INDEX "log_decision_name" ON "log_decision" ("name", "id");
CREATE INDEX "log_decision_user" ON "log_decision" ("user", "id");
CREATE INDEX "log_decision_release" ON "log_decision" ("release", "id");
CREATE INDEX "log_decision_allowed" ON "log_decision" ("id") WHERE "allowed";
CREATE INDEX "log_decision_denied" ON "log_decision" ("id") WHERE NOT "allowed";
CREATE INDEX "log_decision_patched" ON "log_decision" ("id") WHERE "patched";
CREATE INDEX "log_decision_warned" ON "log_decision" ("id") WHERE "warned";
CREATE INDEX "log_decision_audited" ON "log_decision" ("id") WHERE "audited";
CREATE INDEX "log_decision_error" ON "log_decision" ("id") WHERE "erred";
CREATE INDEX "log_receipt_stored_at_b7f60fb0" ON "log_receipt" ("stored_at");
CREATE INDEX "log_mention_step" ON "log_mention" ("step", "decision_id");
CREATE INDEX "people_changerecord_at_30f32a39" ON "people_changerecord" ("at");
CREATE INDEX "people_token_user_id_e77b4ce1" ON "people_token" ("user_id");
CREATE INDEX "store_exceptionrequest_entry_id_0080efd1" ON "store_exceptionrequest" ("entry_id");
CREATE INDEX "store_releaseitem_release_id_43fc57c0" ON "store_releaseitem" ("release_id");
CREATE INDEX "store_releaseitem_revision_id_9f19b586" ON "store_releaseitem" ("revision_id");
CREATE UNIQUE INDEX "store_approval_revisions_approval_id_revision_id_89fd9081_uniq" ON "store_approval_revisions" ("approval_id", "revision_id");
CREATE INDEX "store_approval_revisions_approval_id_f0b6b6d3" ON "store_approval_revisions" ("approval_id");
CREATE INDEX "store_approval_revisions_revision_id_1ae1b735" ON "store_approval_revisions" ("revision_id");
CREATE INDEX "store_step_chain_id_867744e1" ON "store_step" ("chain_id");
CREATE INDEX "store_revision_entry_id_a9478889" ON "store_revision" ("entry_id");
CREATE INDEX "store_entry_draft_id_e4ae2660" ON "store_entry" ("draft_id");
CREATE INDEX "store_entry_waiting_id_63f65d22" ON "store_entry" ("waiting_id");
CREATE INDEX "playground_storedtest_entry_id_3bdfa412" ON "playground_storedtest" ("entry_id");
CREATE INDEX "replay_replay_job_id_ae35dc6a" ON "replay_replay" ("job_id");
CREATE UNIQUE INDEX "replay_replay_revisions_replay_id_revision_id_a5f03c24_uniq" ON "replay_replay_revisions" ("replay_id", "revision_id");
CREATE INDEX "replay_replay_revisions_replay_id_6395d71f" ON "replay_replay_revisions" ("replay_id");
CREATE INDEX "replay_replay_revisions_revision_id_cf179132" ON "replay_replay_revisions" ("revision_id");
CREATE INDEX "replay_part_job_id_80034a9f" ON "replay_part" ("job_id");
CREATE INDEX "replay_part_replay_id_3db08434" ON "replay_part" ("replay_id");
CREATE INDEX "reports_report_job_id_186aedad" ON "reports_report" ("job_id");
CREATE INDEX "reports_report_schedule_id_dfb3df5b" ON "reports_report" ("schedule_id");
CREATE INDEX "reports_chunk_report_id_22e2a6aa" ON "reports_chunk" ("report_id");
CREATE INDEX "django_session_expire_date_a5c62663" ON "django_session" ("expire_date");
CREATE UNIQUE INDEX "socialaccount_socialtoken_app_id_account_id_fca4e0ac_uniq" ON "socialaccount_socialtoken" ("app_id", "account_id");
CREATE INDEX "socialaccount_socialtoken_account_id_951f210e" ON "socialaccount_socialtoken" ("account_id");
CREATE INDEX "socialaccount_socialtoken_app_id_636a42d7" ON "socialaccount_socialtoken" ("app_id");
CREATE UNIQUE INDEX "socialaccount_socialaccount_provider_uid_fc810c6e_uniq" ON "socialaccount_socialaccount" ("provider", "uid");
CREATE INDEX "socialaccount_socialaccount_user_id_8146e70c" ON "socialaccount_socialaccount" ("user_id");
DELETE FROM "sqlite_sequence";
INSERT INTO "sqlite_sequence" VALUES('django_migrations',54);
INSERT INTO "sqlite_sequence" VALUES('account_emailaddress',0);
INSERT INTO "sqlite_sequence" VALUES('django_admin_log',0);
INSERT INTO "sqlite_sequence" VALUES('django_content_type',62);
INSERT INTO "sqlite_sequence" VALUES('auth_permission',167);
INSERT INTO "sqlite_sequence" VALUES('auth_group',0);
INSERT INTO "sqlite_sequence" VALUES('auth_user',0);
INSERT INTO "sqlite_sequence" VALUES('axes_accessattempt',0);
INSERT INTO "sqlite_sequence" VALUES('axes_accesslog',0);
INSERT INTO "sqlite_sequence" VALUES('store_revision',3);
INSERT INTO "sqlite_sequence" VALUES('store_entry',3);
INSERT INTO "sqlite_sequence" VALUES('socialaccount_socialapp',0);
INSERT INTO "sqlite_sequence" VALUES('socialaccount_socialtoken',0);
INSERT INTO "sqlite_sequence" VALUES('socialaccount_socialaccount',0);
INSERT INTO "sqlite_sequence" VALUES('store_installation',1);
INSERT INTO "sqlite_sequence" VALUES('people_changerecord',4);
INSERT INTO "sqlite_sequence" VALUES('store_releaseitem',3);
INSERT INTO "sqlite_sequence" VALUES('jobs_job',2);
INSERT INTO "sqlite_sequence" VALUES('findings_check',4);
INSERT INTO "sqlite_sequence" VALUES('log_usage',1);
INSERT INTO "sqlite_sequence" VALUES('log_receipt',2);
INSERT INTO "sqlite_sequence" VALUES('findings_backlog',1);
INSERT INTO "sqlite_sequence" VALUES('findings_finding',1);
COMMIT;
