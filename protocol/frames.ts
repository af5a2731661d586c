import Type from "typebox";

export const PICTURES_FOLDER = "frames";
/** In that folder: one `PictureRecord` on each line. */
export const PICTURES_INDEX = "index.jsonl";
/** A picture is named for its content, so identical ones are one file. */
export const PICTURE_NAME = /^[0-9a-f]{32}\.jpg$/;

const Maybe = Type.Optional;

export const PictureRecordSchema = Type.Object({
  entry: Type.Integer({ minimum: 1, description: "The call at whose end the tab looked like this" }),
  file: Maybe(Type.String({ pattern: PICTURE_NAME.source })),
  missing: Maybe(
    Type.Enum(
      ["secret_field", "secret_text", "dialog", "no_tab", "overtaken", "unreadable", "disk_cap", "write_failed"],
      {
        description: "Why there is no picture",
      },
    ),
  ),
  late: Maybe(Type.Boolean({ description: "More input reached the tab before the picture was taken" })),
  click: Maybe(
    Type.Object(
      { file: Type.String({ pattern: PICTURE_NAME.source }), x: Type.Number(), y: Type.Number() },
      { description: "Where the call clicked, as fractions of a picture of the page that it clicked on" },
    ),
  ),
});

export type PictureRecord = Type.Static<typeof PictureRecordSchema>;
export type MissingPicture = NonNullable<PictureRecord["missing"]>;
